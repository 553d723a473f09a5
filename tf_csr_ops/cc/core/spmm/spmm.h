// The products in which a sparse matrix S meets two dense ones: R, with a row for each of its rows,
// and C, with a row for each of its columns. Each product is a gradient of the other two:
//
//   R = S C              SpMM
//   C = S^T R            SpMM with a transpose
//   S = R C^T on S       SDDMM
//
// Batch axes broadcast, and a result is summed over those that it lacks. S has running row
// pointers. Its rows need not be sorted, and a repeated column gives a term each time.
//
// SpMM forms and reduces its terms in the semiring of its options. An element with no terms is
// zero, but +inf in MinPlus. A transpose, a sum over a batch and SDDMM need ordinary arithmetic.
//
// These take an UncheckedCsr, because validating it would cost as much as a narrow product. The CPU
// checks each index as it reads it, and rejects a bad one. The host never waits for a GPU kernel,
// so it cannot learn of a bad index. The kernel stays within bounds, and gives NaN for a bad column
// in any semiring, and NaN or wrong values for bad row pointers. Only an SpMM that transposes S
// validates it. A GPU does that for a large product with `transpose_a`, and if it is deterministic,
// for any with a transpose or a sum over the batch.
//
// On the CPU, results have the same bits for any number of threads.
#pragma once

#include "tf_csr_ops/cc/core/base/csr.h"
#include "tf_csr_ops/cc/core/base/dense.h"
#include "tf_csr_ops/cc/core/base/semiring.h"
#include "tf_csr_ops/cc/core/device/device.h"

namespace tf_csr_ops {

struct SpmmOptions {
  bool transpose_a = false;
  // Whether a GPU must sum in a fixed order. The CPU always does.
  bool deterministic = false;
  SemiringName semiring = SemiringName::kPlusTimes;
};

// Rejects shapes of S, R and C that do not fit. The operands of both products must pass it.
void CheckSparseDense(const UncheckedCsr& s, const Shape& r, const Shape& c);

// Multiplies the sparse `a` by the dense `b`, and writes all of `result`. `b` is C and `result` is
// R, or the other way round if `options.transpose_a`.
TF_CSR_ON_EACH_DEVICE(void Spmm(const Device& device, const UncheckedCsr& a, const DenseInput& b,
                                const SpmmOptions& options, const DenseOutput& result));

// For each entry (i, j) of `mask`, writes the dot product of row i of `r` and row j of `c`. The
// dtype of `mask` is that of `r`, `c` and `values`; its own values are not read.
TF_CSR_ON_EACH_DEVICE(void Sddmm(const Device& device, const UncheckedCsr& mask,
                                 const DenseInput& r, const DenseInput& c, void* values));

}  // namespace tf_csr_ops
