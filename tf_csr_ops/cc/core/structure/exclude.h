// One matrix without the positions of a pattern. Each entry searches the pattern's row.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/format/keep_elements.h"
#include "tf_csr_ops/cc/core/structure/structure.h"

namespace tf_csr_ops {

template <typename Device>
CanonicalCsr Exclude(const Device& device, const CanonicalCsr& m, const CanonicalCsr& excluded) {
  if (m.nnz == 0 || excluded.nnz == 0) return m;
  const Broadcast members(m.shape, excluded.shape);
  const CsrView<void> pattern(excluded);
  const int32_t* cols = m.cols.get();
  const int32_t rows = m.shape.rows();
  const auto stays = [=] TF_CSR_DEVICE(int32_t tall_row, int64_t entry) {
    const int32_t row = members(tall_row / rows).b * rows + tall_row % rows;
    return !pattern.Find(row, cols[entry]).stored;
  };
  return KeepEntries(device, m, EntriesWhere(device, m, stays));
}

}  // namespace tf_csr_ops
