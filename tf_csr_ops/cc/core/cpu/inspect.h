#pragma once

#include <string_view>

#include "tf_csr_ops/cc/core/cpu/device.h"
#include "tf_csr_ops/cc/core/inspect.h"

namespace tf_csr_ops::cpu {

// Rejects a malformed matrix, calling it `name`.
InspectedCsr Inspect(const Device& device, const CsrInput& input, std::string_view name);

}  // namespace tf_csr_ops::cpu
