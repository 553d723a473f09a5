#include "tf_csr_ops/cc/core/device/cuda/entries.cuh"
#include "tf_csr_ops/cc/core/format/instantiate.h"

namespace tf_csr_ops {

void cuda::SumScattered(const Device& device, const Csr& m, const DenseLayout& layout,
                        void* dense) {
  VisitDType(m.dtype, [&](auto zero) {
    ReduceAs<PlusTimes>(device, m, layout, static_cast<decltype(zero)*>(dense));
  });
}

TF_CSR_INSTANTIATE_FORMAT(cuda::Device);

}  // namespace tf_csr_ops
