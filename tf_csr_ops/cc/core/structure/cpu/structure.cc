#include "tf_csr_ops/cc/core/device/cpu/entries.h"
#include "tf_csr_ops/cc/core/structure/instantiate.h"

namespace tf_csr_ops {

TF_CSR_INSTANTIATE_STRUCTURE(cpu::Device);

}  // namespace tf_csr_ops
