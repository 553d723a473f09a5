// MixedMaskedProduct, written once for both devices. Each entry of the mask is the dot product of
// one sparse row with one dense row or column. Nothing else of the dense matrix is read.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/format/format.h"
#include "tf_csr_ops/cc/core/masked/masked.h"
#include "tf_csr_ops/cc/core/structure/structure.h"

namespace tf_csr_ops {

// The mask's entry (i, j) takes row i of `sparse` if that is the left operand, and otherwise row j.
// The other index picks a line of `dense`: a row if `reads_dense_rows`, and otherwise a column.
template <typename T, typename Device>
void SumMixedDots(const Device& device, const Csr& sparse, bool sparse_is_left,
                  const DenseInput& dense, bool reads_dense_rows, const Csr& mask, T* values) {
  const Pairing pairing(mask.shape, sparse.shape, dense.shape);
  const CsrView<T> s(sparse);
  const int32_t* mask_cols = mask.cols.get();
  const auto* elements = static_cast<const T*>(dense.elements);
  const int32_t mask_rows = mask.shape.rows(), sparse_rows = sparse.shape.rows();
  const int64_t width = dense.shape.cols(), member_size = width * dense.shape.rows();
  const int64_t line_step = reads_dense_rows ? width : 1,
                element_step = reads_dense_rows ? 1 : width;
  ForEachEntry(device, mask, [=] TF_CSR_DEVICE(int32_t tall_row, int64_t entry) {
    const int32_t row = tall_row % mask_rows, col = mask_cols[entry];
    Sum<T> sum{};
    for (int32_t repeat = 0; repeat < pairing.repeats(); ++repeat) {
      const Broadcast::Members members = pairing(tall_row / mask_rows, repeat);
      const EntryRange entries = s.Row(members.a * sparse_rows + (sparse_is_left ? row : col));
      const T* line = elements + members.b * member_size + (sparse_is_left ? col : row) * line_step;
      for (int64_t e = entries.begin; e < entries.end; ++e) {
        sum += Sum<T>(s.values[e]) * Sum<T>(line[s.cols[e] * element_step]);
      }
    }
    values[entry] = T(sum);
  });
}

template <typename Device>
void MixedMaskedProduct(const Device& device, Csr sparse, const DenseInput& dense,
                        bool sparse_is_left, Csr mask, const MaskedOptions& options, void* values) {
  TF_CSR_ASSERT(options.semiring == SemiringName::kPlusTimes);
  if (sparse.nnz == 0 || mask.nnz == 0) return device.Zero(values, mask.nnz * SizeOf(sparse.dtype));
  // The columns of `sparse` must be the index that the dot products run over.
  if (sparse_is_left ? options.transpose_a : !options.transpose_b) {
    if (!sparse_is_left && IsHypersparse(sparse)) RelabelTogether(device, sparse, mask);
    sparse = Transpose(device, sparse, /*conjugate=*/false);
  }
  const bool reads_dense_rows = sparse_is_left ? options.transpose_b : !options.transpose_a;
  VisitDType(sparse.dtype, [&](auto zero) {
    SumMixedDots(device, sparse, sparse_is_left, dense, reads_dense_rows, mask,
                 static_cast<decltype(zero)*>(values));
  });
}

}  // namespace tf_csr_ops
