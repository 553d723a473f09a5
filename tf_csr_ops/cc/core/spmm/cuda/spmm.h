// The products of core/sparse_dense.h. A column that is out of bounds gives NaN, and malformed row
// pointers give NaN or wrong values. Only a deterministic product that scatters waits for the
// stream.
#pragma once

#include "tf_csr_ops/cc/core/device/cuda/device.h"
#include "tf_csr_ops/cc/core/spmm/links.h"

namespace tf_csr_ops::cuda {

void Spmm(const Device& device, const NamedInput& a, const DenseInput& b,
          const SpmmOptions& options, const DenseOutput& result);

// Writes a value for each entry of `mask`.
void Sddmm(const Device& device, const NamedInput& mask, const DenseInput& r, const DenseInput& c,
           void* values);

}  // namespace tf_csr_ops::cuda
