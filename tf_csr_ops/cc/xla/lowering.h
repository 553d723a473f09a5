// Compiles our ops for XLA. The op layer checks the shapes of the inputs and gives those of the
// outputs, and the op becomes a custom call, as custom_call.h describes.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string_view>

#include "tf_csr_ops/cc/core/api/api.h"

namespace tf_csr_ops::compiled {

// Gives the bytes of scratch with which a call can be captured, or nothing if it has to wait.
using CapturePlanner = std::function<std::optional<size_t>(const api::Inputs&)>;

// `device_type` is "CPU" or "GPU", and only a GPU has a planner. `op` must never be freed.
void RegisterLowering(const api::OpDeclaration& op, std::string_view device_type,
                      CapturePlanner planner = nullptr);

// Tells TensorFlow which inputs must be constants, once for all devices.
void RegisterConstantInputs(const api::Signature& op);

}  // namespace tf_csr_ops::compiled
