#include "tf_csr_ops/cc/build_info.h"
#include "tf_csr_ops/cc/core/device/cuda/support.h"

std::string tf_csr_ops::cuda::WhyUnusable(int) {
  return "tf_csr_ops was built without its GPU kernels: " TF_CSR_OPS_WHY_NO_CUDA;
}
