// Runs the custom calls of lowering.cc on a GPU, through the same op layer as TensorFlow's kernels.
// Loading the library registers it with XLA.
//
// XLA gathers the kernels of a compiled function in *command buffers*, which are CUDA graphs, to
// start them all at once. Each op has two handlers: one that a command buffer can capture, and one
// for the calls that have to wait for the GPU.
#include <optional>
#include <string>
#include <vector>

#include "tensorflow/core/util/port.h"
#include "tf_csr_ops/cc/build_info.h"
#include "tf_csr_ops/cc/core/api/cuda/capture.h"
#include "tf_csr_ops/cc/core/device/cuda/support.h"
#include "tf_csr_ops/cc/kernels/context.h"
#include "tf_csr_ops/cc/kernels/override.h"
#include "tf_csr_ops/cc/xla/custom_call.h"
#include "tf_csr_ops/cc/xla/gpu_allocator.h"
#include "tf_csr_ops/cc/xla/lowering.h"

#if TF_CSR_OPS_WITH_CUDA

namespace tf_csr_ops::compiled {
namespace {

namespace ffi = xla::ffi;

ffi::Error RunWaiting(cuda::Stream stream, Allocator allocator, ffi::Dictionary call,
                      ffi::RemainingArgs operands, ffi::RemainingRets results) {
  return AsXlaError(RunCore([&] {
    cuda::RequireUsableGpu();
    const api::Op<cuda::Device>& op = api::FindOp<cuda::Device>(DecodeOpName(call));
    const cuda::Device device({allocator, allocator, [] { return std::nullopt; }}, stream);
    const DecodedCall decoded(op.signature, call, operands,
                              [&](auto... arguments) { device.CopyToHost(arguments...); });
    api::FixedOutputs outputs(device, decoded.inputs(), DecodeResults(results));
    op.run(device, decoded.inputs(), outputs);
  }));
}

ffi::Error RunCapturable(cuda::Stream stream, ffi::Dictionary call, ffi::RemainingArgs operands,
                         ffi::RemainingRets results) {
  return AsXlaError(RunCore([&] {
    const api::Op<cuda::Device>& op = api::FindOp<cuda::Device>(DecodeOpName(call));
    const DecodedCall decoded(op.signature, call, operands,
                              [](auto...) { throw cuda::CannotCapture(); });
    std::vector<api::Block> outputs = DecodeResults(results);
    const api::Block scratch = outputs.back();
    outputs.pop_back();
    api::RunCapturable(op, decoded.inputs(), stream, scratch, outputs);
  }));
}

auto BindStream() { return ffi::Ffi::Bind().Ctx<ffi::PlatformStream<cuda::Stream>>(); }

XLA_FFI_DEFINE_HANDLER(kWaitingHandler, RunWaiting,
                       BindStream().Ctx<GpuAllocator>().Attrs().RemainingArgs().RemainingRets());
XLA_FFI_DEFINE_HANDLER(kCapturableHandler, RunCapturable,
                       BindStream().Attrs().RemainingArgs().RemainingRets(),
                       {ffi::Traits::kCmdBufferCompatible});

[[gnu::constructor]] void RegisterOps() {
  if (!IsBuiltForThisTensorFlow() || !tensorflow::IsGoogleCudaEnabled()) return;
  for (const auto& op : api::Ops<cuda::Device>()) {
    RegisterLowering(op, tensorflow::DEVICE_GPU, [&op](const api::Inputs& inputs) {
      cuda::RequireUsableGpu();
      return api::ScratchForCapture(op, inputs);
    });
    RegisterHandler(op.signature.name(), "CUDA", kWaitingHandler);
    RegisterHandler(CapturableTarget(op.signature.name()), "CUDA", kCapturableHandler);
  }
}

}  // namespace
}  // namespace tf_csr_ops::compiled

#endif
