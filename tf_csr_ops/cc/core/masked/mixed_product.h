// MixedMaskedProduct, written once for both devices. Each entry of the mask is the dot product of
// one sparse row with one dense row or column. Nothing else of the dense matrix is read.
// mixed_dots.h says how the devices share out those dot products.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/device/group_sums.h"
#include "tf_csr_ops/cc/core/format/format.h"
#include "tf_csr_ops/cc/core/masked/masked.h"
#include "tf_csr_ops/cc/core/masked/mixed_dots.h"
#include "tf_csr_ops/cc/core/structure/structure.h"

namespace tf_csr_ops {

template <typename Device>
void MixedMaskedProduct(const Device& device, Csr sparse, const DenseInput& dense,
                        bool sparse_is_left, Csr mask, const MaskedOptions& options, void* values) {
  TF_CSR_ASSERT(options.semiring == SemiringName::kPlusTimes);
  if (sparse.nnz == 0 || mask.nnz == 0 || dense.shape.members() == 0) {
    return device.Zero(values, mask.nnz * SizeOf(sparse.dtype));
  }
  // The columns of `sparse` must be the index that the dot products run over.
  if (sparse_is_left ? options.transpose_a : !options.transpose_b) {
    if (!sparse_is_left && IsHypersparse(sparse)) RelabelTogether(device, sparse, mask);
    sparse = Transpose(device, sparse, /*conjugate=*/false);
  }
  const bool reads_dense_rows = sparse_is_left ? options.transpose_b : !options.transpose_a;
  const MixedOperands operands{sparse, dense, mask, sparse_is_left, reads_dense_rows};
  const int64_t runs = RepeatRuns(operands).count;
  if (runs == 1) return SumMixedDots(device, operands, values);
  VisitDType(sparse.dtype, [&](auto zero) {
    using T = decltype(zero);
    const auto sums = Allocate<Sum<T>>(device.allocator(), mask.nnz * runs);
    SumMixedDots(device, operands, sums.get());
    SumGroups(device, sums.get(), mask.nnz * runs, EqualGroups{mask.nnz, runs},
              static_cast<T*>(values));
  });
}

}  // namespace tf_csr_ops
