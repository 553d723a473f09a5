// The product by Eigen's sparse module, which a caller gets by asking for the algorithm 'eigen'.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/device/cpu/device.h"
#include "tf_csr_ops/cc/core/spgemm/product.h"
#include "tf_csr_ops/cc/core/spgemm/spgemm.h"

namespace tf_csr_ops::cpu {

// The numeric phase, as one Eigen product for each member, with the members shared among the
// threads. `row_pointers` must be final. Having the sizes first keeps Eigen from starting on a
// result that cannot be stored, and lets each member's temporary be freed as soon as it is copied
// into place.
void MultiplyWithEigen(const Device& device, const Product& product, const int64_t* row_pointers,
                       ResultEntries entries);

}  // namespace tf_csr_ops::cpu
