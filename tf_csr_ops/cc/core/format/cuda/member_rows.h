#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/shape.h"
#include "tf_csr_ops/cc/core/device/cuda/device.h"

namespace tf_csr_ops::cuda {

// As in cpu/member_rows.h. `batch_pointers` is on the host; unless it is null, this
// waits for the stream.
void ToMemberRowPointers(const Device& device, const Shape& shape, const int64_t* running,
                         int32_t* row_pointers, int32_t* batch_pointers);

}  // namespace tf_csr_ops::cuda
