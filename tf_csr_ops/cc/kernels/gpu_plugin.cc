// Loading this library registers the GPU kernels. A build without nvcc has it too, to say why each
// GPU keeps the stock kernel.
#include <map>
#include <mutex>
#include <string>

#include "tensorflow/core/util/port.h"
#include "tf_csr_ops/cc/build_info.h"
#include "tf_csr_ops/cc/core/cuda/member_rows.h"
#include "tf_csr_ops/cc/core/cuda/spgemm.h"
#include "tf_csr_ops/cc/core/cuda/support.h"
#include "tf_csr_ops/cc/kernels/override.h"
#include "tf_csr_ops/cc/kernels/spgemm_op.h"
#include "tf_csr_ops/cc/kernels/stock_gpu_kernels.h"
#include "xla/stream_executor/stream.h"

namespace tf_csr_ops {
namespace {

const StockGpuKernels* stock_kernels;  // Never freed: kernels may outlive static destructors.

[[maybe_unused]] cuda::Device MakeDevice(tensorflow::OpKernelContext* context) {
  void* stream = context->op_device_context()->stream()->platform_specific_handle().stream;
  return {DeviceAllocator(context), static_cast<cuda::Stream>(stream)};
}

// Warns once for each GPU that cannot be served.
bool CanServe(int ordinal) {
  static std::mutex mutex;
  static std::map<int, std::string> reasons;
  const std::lock_guard lock(mutex);
  if (!reasons.count(ordinal)) {
    const std::string& reason = reasons[ordinal] = cuda::WhyUnusable(ordinal);
    // As one string: TensorFlow 2.20 does not export the logger's operator for integers.
    LOG_IF(WARNING, !reason.empty())
        << Concat("tf_csr_ops: GPU ", ordinal, " keeps the stock ", kSpgemmOp, ": ", reason);
  }
  return reasons[ordinal].empty();
}

tensorflow::OpKernel* CreateKernel(tensorflow::OpKernelConstruction* construction) {
  if (CanServe(construction->device()->tensorflow_accelerator_device_info()->gpu_id)) {
#if TF_CSR_OPS_WITH_CUDA
    return new SpgemmOp<MakeDevice>(construction);
#endif
  }
  return stock_kernels->Lend(construction);
}

[[gnu::constructor]] void RegisterKernels() {
  if (!ShouldOverride() || !tensorflow::IsGoogleCudaEnabled()) return;
  stock_kernels = new StockGpuKernels();
  OverrideSpgemm(tensorflow::DEVICE_GPU, CreateKernel);
}

}  // namespace
}  // namespace tf_csr_ops
