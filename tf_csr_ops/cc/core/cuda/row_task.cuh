#pragma once

#include <cstddef>
#include <cstdint>

#include "tf_csr_ops/cc/core/cuda/tiers.cuh"
#include "tf_csr_ops/cc/core/product.h"

namespace tf_csr_ops::cuda {

// What a team is given. A team that only keeps step with its warp has an empty row.
struct RowTask {
  RowFactors factors;
  RowProfile profile;
  std::byte* shared;
  Budget budget;
  bool deterministic;

  template <typename T>
  __device__ T* table(int offset_bytes = 0) const {
    return reinterpret_cast<T*>(shared + budget.stage_bytes() + offset_bytes);
  }

  // The entries of one row of B that fall in `window`.
  __device__ EntryRange BRow(const ProductPattern& pattern, int64_t a_entry,
                             ColumnRange window) const {
    EntryRange b = pattern.BRow(factors, a_entry);
    if (window.begin > profile.span.begin) {
      b.begin = LowerBound(pattern.b_cols, b.begin, b.end, window.begin);
    }
    if (window.end < profile.span.end)
      b.end = LowerBound(pattern.b_cols, b.begin, b.end, window.end);
    return b;
  }
};

}  // namespace tf_csr_ops::cuda
