#include "tf_csr_ops/cc/core/device/cpu/entries.h"
#include "tf_csr_ops/cc/core/format/instantiate.h"

namespace tf_csr_ops {

TF_CSR_INSTANTIATE_FORMAT(cpu::Device);

}  // namespace tf_csr_ops
