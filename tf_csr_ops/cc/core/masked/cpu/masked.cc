// Compiles the functions of masked.h for the CPU.
#include "tf_csr_ops/cc/core/device/cpu/entries.h"
#include "tf_csr_ops/cc/core/masked/instantiate.h"

namespace tf_csr_ops {

TF_CSR_INSTANTIATE_MASKED(cpu::Device);

}  // namespace tf_csr_ops
