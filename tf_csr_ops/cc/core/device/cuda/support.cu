#include <future>

#include "tf_csr_ops/cc/core/device/cuda/advice.h"
#include "tf_csr_ops/cc/core/device/cuda/launch.cuh"
#include "tf_csr_ops/cc/core/device/cuda/support.h"

namespace tf_csr_ops::cuda {
namespace {

__global__ void ProbeKernel() {}

cudaError_t Probe(int ordinal) {
  cudaFuncAttributes attributes;
  const cudaError_t status = cudaSetDevice(ordinal);
  return status == cudaSuccess ? cudaFuncGetAttributes(&attributes, ProbeKernel) : status;
}

KernelBuild ThisBuild() {
  KernelBuild build{CUDART_VERSION, {}};
  for (const int architecture : {__CUDA_ARCH_LIST__}) build.architectures.insert(architecture / 10);
  return build;
}

int ArchitectureOf(int ordinal) {
  return 10 * Attribute(cudaDevAttrComputeCapabilityMajor, ordinal) +
         Attribute(cudaDevAttrComputeCapabilityMinor, ordinal);
}

int DriverVersion() {
  int version;
  Check(cudaDriverGetVersion(&version));
  return version;
}

}  // namespace

std::string WhyUnusable(int ordinal) {
  // On a thread of its own: to restore the caller's GPU afterwards would create a context there.
  const cudaError_t status = std::async(std::launch::async, Probe, ordinal).get();
  switch (status) {
    case cudaSuccess:
      return "";
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorInvalidDeviceFunction:
      return AdviseOnArchitecture(ThisBuild(), ArchitectureOf(ordinal));
    case cudaErrorInsufficientDriver:
    case cudaErrorUnsupportedPtxVersion:
      return AdviseOnDriver(ThisBuild(), DriverVersion());
    default:
      return Concat("the kernels were compiled with ", CudaVersionText(CUDART_VERSION),
                    ", which reports: ", cudaGetErrorString(status));
  }
}

void RequireUsableGpu() {
  cudaFuncAttributes attributes;
  if (cudaFuncGetAttributes(&attributes, ProbeKernel) == cudaSuccess) return;
  int ordinal =
      0;  // It stays so if the driver is too old to answer, which then holds for all GPUs.
  cudaGetDevice(&ordinal);
  cudaGetLastError();  // This clears it, or the next launch would report it again.
  Fail(ErrorCode::kUnavailable, "tf_csr_ops cannot use GPU ", ordinal, ": ", WhyUnusable(ordinal),
       ". tf.device('CPU') avoids it.");
}

}  // namespace tf_csr_ops::cuda
