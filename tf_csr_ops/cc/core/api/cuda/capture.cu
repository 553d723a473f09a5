#include <algorithm>
#include <cstdint>
#include <utility>

#include "tf_csr_ops/cc/core/api/cuda/capture.h"
#include "tf_csr_ops/cc/core/base/arena.h"
#include "tf_csr_ops/cc/core/device/cuda/launch.cuh"

namespace tf_csr_ops::api {
namespace {

// A dry run's address for everything on the device. It is aligned as well as a real one, since that
// can decide a kernel's scratch. It is not null, which would make a matrix a pattern.
void* const kNowhere = reinterpret_cast<void*>(Arena::kAlignment);
// Beyond any GPU, and small enough that offsets do not overflow.
constexpr size_t kUnlimitedBytes = size_t{1} << 56;

// The outputs that one launch poisons. No op that validates has more.
struct FewOutputs {
  static constexpr int kCapacity = 4;
  Block blocks[kCapacity];
};

__global__ void PoisonKernel(const bool* is_damaged, const __grid_constant__ FewOutputs outputs) {
  if (!*is_damaged) return;
  for (const Block& output : outputs.blocks) {
    auto* bytes = static_cast<uint8_t*>(output.data);
    for (size_t i = cuda::GridThread(); i < output.bytes; i += cuda::GridSize()) bytes[i] = 0xff;
  }
}

void PoisonIf(const cuda::Device& device, const bool* is_damaged,
              const std::vector<Block>& outputs) {
  if (outputs.size() > FewOutputs::kCapacity) Fail(ErrorCode::kInternal, "too many outputs");
  FewOutputs few{};
  std::copy(outputs.begin(), outputs.end(), few.blocks);
  // The grid is small because it nearly always has nothing to do.
  cuda::Launch(device, PoisonKernel, {device.multiprocessors()}, is_damaged, few);
}

void Run(const Op<cuda::Device>& op, const Inputs& inputs, cuda::Stream stream, Arena& scratch,
         const std::vector<Block>& outputs, bool is_dry_run) {
  cuda::Capture capture{is_dry_run};
  const cuda::MemoryPool pool{scratch.allocator(), scratch.allocator(),
                              [] { return std::nullopt; }};
  const cuda::Device device(pool, stream, &capture);
  FixedOutputs buffers(device, inputs, outputs);
  op.run(device, inputs, buffers);
  for (const Array<const bool>& is_damaged : capture.damage_flags) {
    PoisonIf(device, is_damaged.get(), outputs);
  }
}

}  // namespace

std::optional<size_t> ScratchForCapture(const Op<cuda::Device>& op, const Inputs& inputs) {
  if (op.signature.always_waits()) return std::nullopt;
  std::vector<TensorView> tensors = inputs.tensors();
  for (size_t i = 0; i < tensors.size(); ++i) {
    const TensorSpec& spec = op.signature.inputs()[i / inputs.list_length()];
    if (spec.memory == Memory::kDevice) tensors[i].data = kNowhere;
  }
  const Inputs dry_inputs(op.signature, inputs.attributes(), inputs.settings(), std::move(tensors));
  const std::vector<Block> outputs(op.signature.outputs().size() * inputs.output_list_length(),
                                   {kNowhere, 0});
  Arena scratch(kNowhere, kUnlimitedBytes);
  try {
    Run(op, dry_inputs, /*stream=*/nullptr, scratch, outputs, /*is_dry_run=*/true);
  } catch (const cuda::CannotCapture&) {
    return std::nullopt;
  }
  return scratch.peak_bytes();
}

void RunCapturable(const Op<cuda::Device>& op, const Inputs& inputs, cuda::Stream stream,
                   Block scratch, const std::vector<Block>& outputs) {
  Arena arena(scratch.data, scratch.bytes);
  Run(op, inputs, stream, arena, outputs, /*is_dry_run=*/false);
}

}  // namespace tf_csr_ops::api
