#include "tf_csr_ops/cc/core/assembly/instantiate.h"
#include "tf_csr_ops/cc/core/device/cpu/entries.h"

namespace tf_csr_ops {

TF_CSR_INSTANTIATE_ASSEMBLY(cpu::Device);

}  // namespace tf_csr_ops
