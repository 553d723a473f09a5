#include "tf_csr_ops/cc/core/assembly/instantiate.h"
#include "tf_csr_ops/cc/core/device/cuda/entries.cuh"

namespace tf_csr_ops {

TF_CSR_INSTANTIATE_ASSEMBLY(cuda::Device);

}  // namespace tf_csr_ops
