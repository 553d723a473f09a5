// Runs the custom calls of lowering.cc on the CPU, through the same op layer as TensorFlow's
// kernels. Loading the library registers it with XLA.
#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tensorflow/core/framework/allocator.h"
#include "tf_csr_ops/cc/core/api/api.h"
#include "tf_csr_ops/cc/core/device/cpu/device.h"
#include "tf_csr_ops/cc/kernels/context.h"
#include "tf_csr_ops/cc/kernels/override.h"
#include "tf_csr_ops/cc/xla/call_attributes.h"
#include "xla/ffi/api/ffi.h"

namespace tf_csr_ops::compiled {
namespace {

namespace ffi = xla::ffi;

// The outputs, which XLA has allocated from the shapes that the op announced.
class Results : public api::OutputBuffers {
 public:
  Results(const api::Inputs& inputs, const ffi::RemainingRets& results) {
    size_t next_result = 0;
    for (const api::TensorSpec& spec : inputs.signature().outputs()) {
      for (int i = 0; i < inputs.list_length(); ++i) {
        buffers_.push_back(std::nullopt);
        if (IsComputed(spec))
          buffers_.back() = *ValueOf(results.get<ffi::AnyBuffer>(next_result++));
      }
    }
  }

  void* Allocate(int output, const Dims&) override {
    return buffers_[output] ? buffers_[output]->untyped_data() : unused_dense_shape_;
  }

  void Adopt(int output, std::shared_ptr<const void> array, int64_t count) override {
    const std::optional<ffi::AnyBuffer>& buffer = buffers_[output];
    if (!buffer || count == 0) return;
    TF_CSR_ASSERT(static_cast<size_t>(count) == buffer->element_count());
    std::memcpy(buffer->untyped_data(), array.get(), buffer->size_bytes());
  }

 private:
  std::vector<std::optional<ffi::AnyBuffer>> buffers_;  // Empty for an output that is not computed.
  int32_t unused_dense_shape_[kMaxRank];  // The op writes it, but the compiler knew it already.
};

// `pool` is TensorFlow's intra-op pool. Scratch comes from TensorFlow's allocator, so that the ops
// need not bound it ahead of the call.
cpu::Device MakeDevice(ffi::ThreadPool& pool) {
  return {CoreAllocator(tensorflow::cpu_allocator()), std::max<int>(pool.num_threads(), 1),
          [&pool](auto closure) { pool.Schedule(std::move(closure)); }};
}

ffi::Error Run(ffi::ThreadPool pool, ffi::Dictionary call, ffi::RemainingArgs operands,
               ffi::RemainingRets results) {
  const absl::Status status = WithMemoryLimit(RunCore([&] {
    const api::Op<cpu::Device>& op = api::FindOp<cpu::Device>(DecodeOpName(call));
    const api::Attributes attributes = DecodeAttributes(op.signature, call);
    api::Settings settings;  // The CPU's kernels are always deterministic, and have no TF32.
    settings.device_name = "the CPU";
    settings.sizes_are_fixed = true;
    const api::Inputs inputs(op.signature, attributes, settings,
                             DecodeInputs(op.signature, attributes.list_length, call, operands));
    Results buffers(inputs, results);
    op.run(MakeDevice(pool), inputs, buffers);
  }));
  // XLA's error codes have the same numbers as Abseil's.
  return {static_cast<ffi::ErrorCode>(status.code()), std::string(status.message())};
}

XLA_FFI_DEFINE_HANDLER(
    kHandler, Run, ffi::Ffi::Bind().Ctx<ffi::ThreadPool>().Attrs().RemainingArgs().RemainingRets());

[[gnu::constructor]] void RegisterHandlers() {
  if (!IsBuiltForThisTensorFlow()) return;
  const XLA_FFI_Api* xla = XLA_FFI_GetApi();
  for (const auto& op : api::Ops<cpu::Device>()) {
    const std::string& name = op.signature.name();
    if (XLA_FFI_Error* error = ffi::Ffi::RegisterStaticHandler(xla, name, "Host", kHandler)) {
      LOG(ERROR) << "XLA cannot run " << name << ": " << ffi::internal::GetErrorMessage(xla, error);
      ffi::internal::DestroyError(xla, error);
    }
  }
}

}  // namespace
}  // namespace tf_csr_ops::compiled
