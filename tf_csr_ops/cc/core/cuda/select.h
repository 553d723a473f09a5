#pragma once

#include "tf_csr_ops/cc/core/csr.h"
#include "tf_csr_ops/cc/core/cuda/device.h"
#include "tf_csr_ops/cc/core/selection.h"

namespace tf_csr_ops::cuda {

// `m` is canonical.
Csr Select(const Device& device, const Csr& m, const Selection& selection);

}  // namespace tf_csr_ops::cuda
