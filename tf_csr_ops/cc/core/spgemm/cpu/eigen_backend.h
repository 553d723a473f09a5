#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/device/cpu/device.h"
#include "tf_csr_ops/cc/core/spgemm/product.h"
#include "tf_csr_ops/cc/core/spgemm/spgemm.h"

namespace tf_csr_ops::cpu {

// Fills a counted result by one Eigen product per member, with the members spread over the threads.
// Counting first keeps Eigen from starting on a result that cannot be stored, and lets each
// member's temporary go as soon as it is copied into place.
void MultiplyWithEigen(const Device& device, const Product& product, const int64_t* row_pointers,
                       ResultEntries entries);

}  // namespace tf_csr_ops::cpu
