// Forms a large product in one pass, if all rows of both operands are short. That is so for meshes,
// stencils, road maps and graphs of nearest neighbours.
//
// The general path (spgemm.cu) goes over each row three times: to analyse it, to count its entries
// and to form them. Here the longest rows of A and B, which the validation has found, choose one
// method for all rows, and the result is allocated by an estimate:
//
//   1. Count the entries of some sampled rows, and wait.                one_pass/row_sample.cu
//   2. Allocate the result, with a margin.                              one_pass.cu
//   3. Each block forms a *tile* of consecutive rows, by one method:    one_pass.cu
//        a thread merges up to nine scaled rows;                        one_pass/merged_rows.cuh
//        a few lanes sort up to 256 terms;                              one_pass/sorted_rows.cuh
//        a warp adds terms to a table of up to 256 entries.             one_pass/hashed_rows.cuh
//      It learns where they go from the sizes of the tiles before it.   one_pass/placement.cuh
//   4. Wait for the result's size.
//
// If the margin or a table proves too small, the general path starts afresh. Each method reduces a
// row's terms in a fixed order, and under determinism the patterns alone decide which one runs.
#pragma once

#include "tf_csr_ops/cc/core/device/cuda/device.h"
#include "tf_csr_ops/cc/core/format/validate.h"
#include "tf_csr_ops/cc/core/spgemm/product.h"
#include "tf_csr_ops/cc/core/spgemm/spgemm.h"

namespace tf_csr_ops::cuda {

// Returns whether it has formed the product, and given it to `result.adopt_entries`. If not, it may
// have written to the row pointers. If the operands are provisional, `pending` is the two Findings
// of their validation, on the GPU, and otherwise null. It waits for the stream at most twice.
bool FormInOnePass(const Device& device, const Product& product, const Findings* pending,
                   const SpgemmOptions& options, const SpgemmResult& result);

}  // namespace tf_csr_ops::cuda
