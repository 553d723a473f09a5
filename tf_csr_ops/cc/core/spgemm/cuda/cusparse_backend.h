#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/device/cuda/device.h"
#include "tf_csr_ops/cc/core/spgemm/product.h"
#include "tf_csr_ops/cc/core/spgemm/spgemm.h"

namespace tf_csr_ops::cuda {

// Fills a counted result by one cusparseSpGEMM per member, each written straight into its place.
// cuSPARSE is loaded on first use, so its absence costs only this back end.
void RunNumericPhaseByCusparse(const Device& device, const Product& product,
                               const int64_t* row_pointers, ResultEntries entries);

}  // namespace tf_csr_ops::cuda
