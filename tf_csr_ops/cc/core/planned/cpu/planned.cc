// Compiles the functions of planned.h for the CPU.
#include "tf_csr_ops/cc/core/device/cpu/entries.h"
#include "tf_csr_ops/cc/core/planned/instantiate.h"
#include "tf_csr_ops/cc/core/planned/same_pattern.h"

namespace tf_csr_ops {

TF_CSR_INSTANTIATE_PLANNED(cpu::Device);

void cpu::CheckSamePattern(const Device& device, const UncheckedCsr& m,
                           const UncheckedCsr& planned) {
  RejectIfDifferent(device, m, planned);
}

}  // namespace tf_csr_ops
