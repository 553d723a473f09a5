// Running an op so that CUDA can capture it in a graph: it does not wait for the GPU, and all its
// memory is allocated beforehand.
//
// No op states how much scratch it needs. A dry run of the op itself measures that, and also finds
// out whether it would wait. So an op needs no code of its own to be captured.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "tf_csr_ops/cc/core/api/api.h"
#include "tf_csr_ops/cc/core/api/fixed_outputs.h"
#include "tf_csr_ops/cc/core/device/cuda/device.h"

namespace tf_csr_ops::api {

// The bytes of scratch that RunCapturable needs on the current GPU, or nothing if this call has to
// wait. It reads no input that is on the device, but all those on the host must have their data.
std::optional<size_t> ScratchForCapture(const Op<cuda::Device>& op, const Inputs& inputs);

// The inputs must have the shapes and the settings that ScratchForCapture was given. `outputs` is
// as for FixedOutputs.
//
// A damaged matrix cannot be rejected. If the op validates one, it sets all bits of its outputs
// instead. Each value is then NaN, and each index is -1, which the next op takes for damage again.
void RunCapturable(const Op<cuda::Device>& op, const Inputs& inputs, cuda::Stream stream,
                   Block scratch, const std::vector<Block>& outputs);

}  // namespace tf_csr_ops::api
