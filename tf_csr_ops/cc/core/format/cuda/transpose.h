#pragma once

#include "tf_csr_ops/cc/core/base/csr.h"
#include "tf_csr_ops/cc/core/device/cuda/device.h"

namespace tf_csr_ops::cuda {

// Transposes each member. The result is canonical if no row of `m` repeats a column.
Csr Transpose(const Device& device, const Csr& m, bool conjugate);

}  // namespace tf_csr_ops::cuda
