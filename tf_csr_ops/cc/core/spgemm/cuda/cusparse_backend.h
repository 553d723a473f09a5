// The cuSPARSE back end, which takes the place of the numeric phase when a caller asks for it.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/device/cuda/device.h"
#include "tf_csr_ops/cc/core/spgemm/product.h"
#include "tf_csr_ops/cc/core/spgemm/spgemm.h"

namespace tf_csr_ops::cuda {

// Calls cusparseSpGEMM once for each member, and has it write straight into that member's place in
// `entries`. It knows only ordinary arithmetic. cuSPARSE is loaded on first use, so if it is absent
// only this back end fails.
void RunNumericPhaseByCusparse(const Device& device, const Product& product,
                               const int64_t* row_pointers, ResultEntries entries);

}  // namespace tf_csr_ops::cuda
