// Loading this library registers the GPU kernels. A build without nvcc has it too, to say why each
// GPU keeps the stock kernel.
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "tensorflow/core/util/port.h"
#include "tf_csr_ops/cc/build_info.h"
#include "tf_csr_ops/cc/core/device/cuda/device.h"
#include "tf_csr_ops/cc/core/device/cuda/support.h"
#include "tf_csr_ops/cc/kernels/op_kernel.h"
#include "tf_csr_ops/cc/kernels/override.h"
#include "tf_csr_ops/cc/kernels/spgemm_op.h"
#include "tf_csr_ops/cc/kernels/stock_gpu_kernels.h"
#include "tf_csr_ops/cc/kernels/variant_arithmetic.h"
#include "xla/stream_executor/stream.h"

namespace tf_csr_ops {
namespace {

const StockGpuKernels* stock_kernels;  // Never freed: kernels may outlive static destructors.

[[maybe_unused]] cuda::MemoryPool PoolOf(tensorflow::OpKernelContext* context) {
  const auto limit = [context]() -> std::optional<MemoryLimit> {
    const auto stats = context->get_allocator({})->GetStats();
    if (!stats || stats->bytes_limit.value_or(0) <= 0) return std::nullopt;
    return MemoryLimit{static_cast<uint64_t>(*stats->bytes_limit),
                       "TensorFlow's share of the GPU's memory"};
  };
  return {DeviceAllocator(context), DeviceAllocator(context, /*waits=*/false), limit};
}

[[maybe_unused]] cuda::Device MakeDevice(tensorflow::OpKernelContext* context) {
  void* stream = context->op_device_context()->stream()->platform_specific_handle().stream;
  return {PoolOf(context), static_cast<cuda::Stream>(stream)};
}

int Ordinal(const tensorflow::DeviceBase& gpu) {
  return gpu.tensorflow_accelerator_device_info()->gpu_id;
}

// Warns once for each GPU that cannot be served.
const std::string& WhyUnusable(int ordinal) {
  static std::mutex mutex;
  static std::map<int, std::string> reasons;
  const std::lock_guard lock(mutex);
  if (!reasons.count(ordinal)) {
    const std::string& reason = reasons[ordinal] = cuda::WhyUnusable(ordinal);
    // As one string: TensorFlow 2.20 does not export the logger's operator for integers.
    LOG_IF(WARNING, !reason.empty())
        << Concat("tf_csr_ops: GPU ", ordinal, " keeps the stock ", kSpgemmOp, ": ", reason);
  }
  return reasons[ordinal];
}

bool CanServe(const tensorflow::DeviceBase& gpu) { return WhyUnusable(Ordinal(gpu)).empty(); }

tensorflow::OpKernel* CreateSpgemmKernel(tensorflow::OpKernelConstruction* construction) {
  if (CanServe(*construction->device())) {
#if TF_CSR_OPS_WITH_CUDA
    return new SpgemmOp<MakeDevice>(construction);
#endif
  }
  return stock_kernels->Lend(construction);
}

#if TF_CSR_OPS_WITH_CUDA
tensorflow::OpKernel* CreateKernel(tensorflow::OpKernelConstruction* construction) {
  const int ordinal = Ordinal(*construction->device());
  if (const std::string& reason = WhyUnusable(ordinal); !reason.empty()) {
    construction->CtxFailure(absl::FailedPreconditionError(Concat(
        "tf_csr_ops cannot use GPU ", ordinal, ": ", reason, ". tf.device('CPU') avoids it.")));
  }
  return new Kernel<MakeDevice>(construction);
}
#endif

[[gnu::constructor]] void RegisterKernels() {
  if (!IsBuiltForThisTensorFlow() || !tensorflow::IsGoogleCudaEnabled()) return;
#if TF_CSR_OPS_WITH_CUDA
  Kernel<MakeDevice>::RegisterAll(tensorflow::DEVICE_GPU, CreateKernel);
#endif
  if (!ShouldOverride()) return;
  stock_kernels = new StockGpuKernels();
  OverrideSpgemm(tensorflow::DEVICE_GPU, CreateSpgemmKernel);
#if TF_CSR_OPS_WITH_CUDA
  RegisterVariantArithmetic<MakeDevice>(tensorflow::DEVICE_GPU, CanServe);
#endif
}

}  // namespace
}  // namespace tf_csr_ops
