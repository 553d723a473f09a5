#include "tf_csr_ops/cc/core/device/cuda/entries.cuh"
#include "tf_csr_ops/cc/core/structure/cuda/merge.cuh"
#include "tf_csr_ops/cc/core/structure/instantiate.h"

namespace tf_csr_ops {

Csr cuda::Merge(const Device& device, const CanonicalCsr& a, const CanonicalCsr& b) {
  return VisitDType(a.dtype, [&](auto zero) { return MergeAs<decltype(zero)>(device, a, b); });
}

TF_CSR_INSTANTIATE_STRUCTURE(cuda::Device);

}  // namespace tf_csr_ops
