#include "tf_csr_ops/cc/core/device/cuda/entries.cuh"
#include "tf_csr_ops/cc/core/indexing/instantiate.h"

namespace tf_csr_ops {

TF_CSR_INSTANTIATE_INDEXING(cuda::Device);

}  // namespace tf_csr_ops
