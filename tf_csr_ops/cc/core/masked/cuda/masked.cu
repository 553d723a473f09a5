// Compiles the functions of masked.h for the GPU.
#include "tf_csr_ops/cc/core/device/cuda/entries.cuh"
#include "tf_csr_ops/cc/core/masked/instantiate.h"

namespace tf_csr_ops {

TF_CSR_INSTANTIATE_MASKED(cuda::Device);

}  // namespace tf_csr_ops
