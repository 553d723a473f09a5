// Loading this library registers the CPU kernels.
#include <utility>

#include "tensorflow/core/platform/threadpool.h"
#include "tf_csr_ops/cc/core/cpu/member_rows.h"
#include "tf_csr_ops/cc/core/cpu/spgemm.h"
#include "tf_csr_ops/cc/kernels/override.h"
#include "tf_csr_ops/cc/kernels/spgemm_op.h"

namespace tf_csr_ops {
namespace {

cpu::Device MakeDevice(tensorflow::OpKernelContext* context) {
  const auto& intra_op = *context->device()->tensorflow_cpu_worker_threads();
  return {DeviceAllocator(context), intra_op.num_threads,
          [pool = intra_op.workers](auto closure) { pool->Schedule(std::move(closure)); }};
}

tensorflow::OpKernel* CreateKernel(tensorflow::OpKernelConstruction* construction) {
  return new SpgemmOp<MakeDevice>(construction);
}

[[gnu::constructor]] void RegisterKernels() {
  if (ShouldOverride()) OverrideSpgemm(tensorflow::DEVICE_CPU, CreateKernel);
}

}  // namespace
}  // namespace tf_csr_ops
