// What a team is given to form one long row.
#pragma once

#include <cstddef>
#include <cstdint>

#include "tf_csr_ops/cc/core/device/cuda/team.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/row_plan.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/team_memory.cuh"
#include "tf_csr_ops/cc/core/spgemm/product.h"

namespace tf_csr_ops::cuda {

struct RowTask {
  RowFactors factors;  // The row of A, and where its member of B starts.
  RowProfile profile;
  Team team;
  std::byte* shared;   // The start of the team's shared memory.
  TeamMemory memory;   // How that is divided.
  bool deterministic;  // Whether terms must be reduced in a fixed order.

  template <typename T>
  __device__ T* accumulator_memory() const {
    return reinterpret_cast<T*>(shared + memory.directory_bytes());
  }

  // Of the row of B that `a_entry` selects, the entries whose columns lie in `window`.
  __device__ EntryRange BRow(const ProductPattern& pattern, int64_t a_entry,
                             ColumnRange window) const {
    EntryRange b = pattern.BRow(factors, a_entry);
    if (window.begin > profile.span.begin) {
      b.begin = LowerBound(pattern.b_cols, b.begin, b.end, window.begin);
    }
    if (window.end < profile.span.end) {
      b.end = LowerBound(pattern.b_cols, b.begin, b.end, window.end);
    }
    return b;
  }
};

// A *window* is a range of columns that is formed at one time. A row that is too large for its
// accumulator is formed one window after another. This calls visit(window) on consecutive windows
// of up to `width` columns that cover `span`.
template <typename Visit>
__device__ void ForEachWindow(ColumnRange span, int32_t width, Visit visit) {
  for (int32_t begin = span.begin, end; begin < span.end; begin = end) {
    end = begin + min(span.end - begin, width);
    visit(ColumnRange{begin, end});
  }
}

}  // namespace tf_csr_ops::cuda
