#include "tf_csr_ops/cc/core/device/cpu/entries.h"
#include "tf_csr_ops/cc/core/indexing/instantiate.h"

namespace tf_csr_ops {

TF_CSR_INSTANTIATE_INDEXING(cpu::Device);

}  // namespace tf_csr_ops
