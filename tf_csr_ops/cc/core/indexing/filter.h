// Keeping the entries that meet a condition.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/format/keep_elements.h"
#include "tf_csr_ops/cc/core/indexing/indexing.h"

namespace tf_csr_ops {

template <typename Device>
CanonicalCsr Filter(const Device& device, const CanonicalCsr& m, const bool* keep) {
  // NumPy lets a bool hold any byte, which C++ does not.
  const auto* bytes = reinterpret_cast<const uint8_t*>(keep);
  const auto is_kept = [=] TF_CSR_DEVICE(int64_t entry) { return bytes[entry] != 0; };
  return KeepEntries(device, m, SubsetWhere(device, m.nnz, is_kept));
}

template <typename Device>
CanonicalCsr Band(const Device& device, const CanonicalCsr& m, int64_t lowest, int64_t highest) {
  const int32_t* cols = m.cols.get();
  const int32_t rows = m.shape.rows();
  const auto is_kept = [=] TF_CSR_DEVICE(int32_t tall_row, int64_t entry) -> bool {
    const int64_t diagonal = cols[entry] - tall_row % rows;
    return (lowest <= diagonal) & (diagonal <= highest);
  };
  return KeepEntries(device, m, EntriesWhere(device, m, is_kept));
}

}  // namespace tf_csr_ops
