#include <future>

#include "tf_csr_ops/cc/core/cuda/launch.cuh"
#include "tf_csr_ops/cc/core/cuda/support.h"

namespace tf_csr_ops::cuda {
namespace {

constexpr int kOldestArchitecture = 70;

__global__ void ProbeKernel() {}

cudaError_t Probe(int ordinal) {
  cudaFuncAttributes attributes;
  const cudaError_t status = cudaSetDevice(ordinal);
  return status == cudaSuccess ? cudaFuncGetAttributes(&attributes, ProbeKernel) : status;
}

std::string CompiledArchitectures() {
  std::string names;
  for (const int architecture : {__CUDA_ARCH_LIST__}) names += Concat(" sm_", architecture / 10);
  return names;
}

}  // namespace

std::string WhyUnusable(int ordinal) {
  // On a thread of its own: to restore the caller's GPU afterwards would create a context there.
  const cudaError_t status = std::async(std::launch::async, Probe, ordinal).get();
  switch (status) {
    case cudaSuccess:
      return "";
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorInvalidDeviceFunction: {
      const int architecture = 10 * Attribute(cudaDevAttrComputeCapabilityMajor, ordinal) +
                               Attribute(cudaDevAttrComputeCapabilityMinor, ordinal);
      if (architecture < kOldestArchitecture) {
        return Concat("it is an sm_", architecture, " and the kernels need sm_",
                      kOldestArchitecture, " or later");
      }
      return Concat("it is an sm_", architecture, " and the kernels were compiled for",
                    CompiledArchitectures(), "; rebuild with TF_CSR_OPS_CUDA_ARCHS=", architecture);
    }
    default:
      return Concat("the kernels were compiled with CUDA ", CUDART_VERSION / 1000, ".",
                    CUDART_VERSION % 1000 / 10, ", which reports: ", cudaGetErrorString(status));
  }
}

}  // namespace tf_csr_ops::cuda
