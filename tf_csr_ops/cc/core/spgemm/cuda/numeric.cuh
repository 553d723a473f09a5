#pragma once

#include "tf_csr_ops/cc/core/device/cuda/device.h"
#include "tf_csr_ops/cc/core/spgemm/cuda/symbolic.cuh"
#include "tf_csr_ops/cc/core/spgemm/product.h"
#include "tf_csr_ops/cc/core/spgemm/spgemm.h"

namespace tf_csr_ops::cuda {

void RunNumericPhase(const Device& device, const Product& product, const SymbolicResult& symbolic,
                     const SpgemmOptions& options, const int64_t* row_pointers,
                     ResultEntries entries);

}  // namespace tf_csr_ops::cuda
