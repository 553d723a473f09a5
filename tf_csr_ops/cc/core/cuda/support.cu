#include "tf_csr_ops/cc/core/cuda/launch.cuh"
#include "tf_csr_ops/cc/core/cuda/support.h"

namespace tf_csr_ops::cuda {
namespace {

__global__ void ProbeKernel() {}

std::string CompiledArchitectures() {
  std::string names;
  for (const int architecture : {__CUDA_ARCH_LIST__}) names += Concat(" sm_", architecture / 10);
  return names;
}

}  // namespace

std::string WhyUnusable(int ordinal) {
  int previous = 0;
  cudaFuncAttributes attributes;
  cudaError_t status = cudaGetDevice(&previous);
  if (status == cudaSuccess) status = cudaSetDevice(ordinal);
  if (status == cudaSuccess) {
    status = cudaFuncGetAttributes(&attributes, ProbeKernel);
    cudaSetDevice(previous);
  }
  cudaGetLastError();
  switch (status) {
    case cudaSuccess:
      return "";
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorInvalidDeviceFunction: {
      const int architecture = 10 * Attribute(cudaDevAttrComputeCapabilityMajor, ordinal) +
                               Attribute(cudaDevAttrComputeCapabilityMinor, ordinal);
      return Concat("it is an sm_", architecture, " and the kernels were compiled for",
                    CompiledArchitectures(), "; rebuild with TF_CSR_OPS_CUDA_ARCHS=", architecture);
    }
    default:
      return Concat("the kernels were compiled with CUDA ", CUDART_VERSION / 1000, ".",
                    CUDART_VERSION % 1000 / 10, ", which reports: ", cudaGetErrorString(status));
  }
}

}  // namespace tf_csr_ops::cuda
