#pragma once

#include "tf_csr_ops/cc/core/cpu/device.h"
#include "tf_csr_ops/cc/core/csr.h"
#include "tf_csr_ops/cc/core/selection.h"

namespace tf_csr_ops::cpu {

// `m` is canonical.
Csr Select(const Device& device, const Csr& m, const Selection& selection);

}  // namespace tf_csr_ops::cpu
