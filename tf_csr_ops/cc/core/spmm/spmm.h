// The products in which a sparse matrix S meets two dense ones: R, with a row for each of its rows,
// and C, with a row for each of its columns. Each product is a gradient of the other two:
//
//   R = S C              SpMM
//   C = S^T R            SpMM with a transpose
//   S = R C^T on S       SDDMM
//
// Batch axes broadcast, and a result is summed over those that it lacks. S has running row
// pointers, and its rows need not be sorted.
//
// These take an UncheckedCsr, because validating it would cost as much as a narrow product. The CPU
// checks each index as it reads it, and rejects a bad one. The GPU does not wait for the host, so
// it cannot reject: it stays within bounds, and gives NaN for a bad column, and NaN or wrong values
// for bad row pointers. Only an SpMM that has to transpose S validates it. On a GPU, that is one
// which is deterministic and has a transpose or a sum over the batch.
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

// Writes all of `result`, which is R, or C if `options.transpose_a`. `b` is the other one.
TF_CSR_ON_EACH_DEVICE(void Spmm(const Device& device, const UncheckedCsr& a, const DenseInput& b,
                                const SpmmOptions& options, const DenseOutput& result));

// Writes a value for each entry of `mask`, whose dtype is that of `r` and `c`.
TF_CSR_ON_EACH_DEVICE(void Sddmm(const Device& device, const UncheckedCsr& mask,
                                 const DenseInput& r, const DenseInput& c, void* values));

}  // namespace tf_csr_ops
