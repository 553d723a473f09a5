#pragma once

#include "tf_csr_ops/cc/core/cuda/device.h"
#include "tf_csr_ops/cc/core/cuda/spgemm_count.cuh"
#include "tf_csr_ops/cc/core/product.h"
#include "tf_csr_ops/cc/core/spgemm.h"

namespace tf_csr_ops::cuda {

void FillRows(const Device& device, const Product& product, const CountedRows& counted,
              bool deterministic, const int64_t* row_pointers, ResultEntries entries);

}  // namespace tf_csr_ops::cuda
