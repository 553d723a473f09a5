// Runs the custom calls of lowering.cc on the CPU, through the same op layer as TensorFlow's
// kernels. Loading the library registers it with XLA.
#include <algorithm>
#include <utility>

#include "tensorflow/core/framework/allocator.h"
#include "tf_csr_ops/cc/core/api/api.h"
#include "tf_csr_ops/cc/core/device/cpu/device.h"
#include "tf_csr_ops/cc/kernels/context.h"
#include "tf_csr_ops/cc/kernels/override.h"
#include "tf_csr_ops/cc/xla/custom_call.h"
#include "tf_csr_ops/cc/xla/lowering.h"

namespace tf_csr_ops::compiled {
namespace {

namespace ffi = xla::ffi;

// `pool` is TensorFlow's intra-op pool. Scratch comes from TensorFlow's allocator, so that the ops
// need not bound it ahead of the call.
cpu::Device MakeDevice(ffi::ThreadPool& pool) {
  return {CoreAllocator(tensorflow::cpu_allocator()), std::max<int>(pool.num_threads(), 1),
          [&pool](auto closure) { pool.Schedule(std::move(closure)); }};
}

ffi::Error Run(ffi::ThreadPool pool, ffi::Dictionary call, ffi::RemainingArgs operands,
               ffi::RemainingRets results) {
  return AsXlaError(WithMemoryLimit(RunCore([&] {
    const api::Op<cpu::Device>& op = api::FindOp<cpu::Device>(DecodeOpName(call));
    const cpu::Device device = MakeDevice(pool);
    const DecodedCall decoded(op.signature, call, operands,
                              [&](auto... arguments) { device.Copy(arguments...); });
    api::FixedOutputs outputs(device, decoded.inputs(), DecodeResults(results));
    op.run(device, decoded.inputs(), outputs);
  })));
}

XLA_FFI_DEFINE_HANDLER(
    kHandler, Run, ffi::Ffi::Bind().Ctx<ffi::ThreadPool>().Attrs().RemainingArgs().RemainingRets());

[[gnu::constructor]] void RegisterOps() {
  if (!IsBuiltForThisTensorFlow()) return;
  for (const auto& op : api::Ops<cpu::Device>()) {
    RegisterConstantInputs(op.signature);
    RegisterLowering(op, tensorflow::DEVICE_CPU);
    RegisterHandler(op.signature.name(), "Host", kHandler);
  }
}

}  // namespace
}  // namespace tf_csr_ops::compiled
