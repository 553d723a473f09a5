// Loading this library registers the ops, and their CPU kernels.
#include <utility>

#include "tensorflow/core/framework/cancellation.h"
#include "tensorflow/core/platform/threadpool.h"
#include "tf_csr_ops/cc/core/device/cpu/device.h"
#include "tf_csr_ops/cc/kernels/op_kernel.h"
#include "tf_csr_ops/cc/kernels/override.h"
#include "tf_csr_ops/cc/kernels/spgemm_op.h"
#include "tf_csr_ops/cc/kernels/variant_arithmetic.h"

namespace tf_csr_ops {
namespace {

cpu::Device MakeDevice(tensorflow::OpKernelContext* context) {
  const auto& intra_op = *context->device()->tensorflow_cpu_worker_threads();
  return {
      DeviceAllocator(context), intra_op.num_threads,
      [pool = intra_op.workers](auto closure) { pool->Schedule(std::move(closure)); },
      cpu::WidestVectorBytes(),
      [manager = context->cancellation_manager()] { return manager && manager->IsCancelled(); }};
}

template <typename KernelType>
tensorflow::OpKernel* Create(tensorflow::OpKernelConstruction* construction) {
  return new KernelType(construction);
}

[[gnu::constructor]] void RegisterKernels() {
  if (!IsBuiltForThisTensorFlow()) return;
  Kernel<MakeDevice>::RegisterAll(tensorflow::DEVICE_CPU, Create<Kernel<MakeDevice>>);
  if (!ShouldOverride()) return;
  OverrideSpgemm(tensorflow::DEVICE_CPU, Create<SpgemmOp<MakeDevice>>);
  RegisterVariantArithmetic<MakeDevice>(tensorflow::DEVICE_CPU, [](const auto&) { return true; });
}

}  // namespace
}  // namespace tf_csr_ops
