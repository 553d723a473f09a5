// The products of core/sparse_dense.h. Results are bit-identical for any number of threads.
#pragma once

#include "tf_csr_ops/cc/core/device/cpu/device.h"
#include "tf_csr_ops/cc/core/spmm/links.h"

namespace tf_csr_ops::cpu {

void Spmm(const Device& device, const NamedInput& a, const DenseInput& b,
          const SpmmOptions& options, const DenseOutput& result);

// Writes a value for each entry of `mask`.
void Sddmm(const Device& device, const NamedInput& mask, const DenseInput& r, const DenseInput& c,
           void* values);

}  // namespace tf_csr_ops::cpu
