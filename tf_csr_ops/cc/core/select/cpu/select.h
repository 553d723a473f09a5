#pragma once

#include "tf_csr_ops/cc/core/base/csr.h"
#include "tf_csr_ops/cc/core/device/cpu/device.h"
#include "tf_csr_ops/cc/core/select/select.h"

namespace tf_csr_ops::cpu {

// `m` is canonical.
Csr Select(const Device& device, const Csr& m, const Selection& selection);

}  // namespace tf_csr_ops::cpu
