#pragma once

#include <vector>

#include "tf_csr_ops/cc/core/device/cpu/device.h"
#include "tf_csr_ops/cc/core/format/validate.h"

namespace tf_csr_ops::cpu {

// Rejects a malformed matrix.
std::vector<InspectedCsr> Inspect(const Device& device, const std::vector<NamedInput>& inputs);

}  // namespace tf_csr_ops::cpu
