// The loops over the products of one row, which all accumulators share. They follow the order of
// A's entries, so each sum comes out the same whichever accumulator or thread forms it.
//
// Accumulators are kept out of line: inlined into one function, their inner loops spill registers.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/product.h"
#include "tf_csr_ops/cc/core/scalar.h"

namespace tf_csr_ops::cpu {

// Rows of B are reached through two dependent loads at random places. This starts them for the
// entries of A that come next, mostly in later rows, and calls prefetch(b_entry) for other arrays.
template <typename Prefetch>
RowSummary SummarizeRow(const ProductPattern& pattern, const RowFactors row, Prefetch prefetch) {
  constexpr int64_t kAhead = 12;
  RowSummary summary;
  const bool look_ahead = row.a.end + 2 * kAhead <= pattern.a_nnz;
  for (int64_t e = row.a.begin; e < row.a.end; ++e) {
    if (look_ahead) {
      __builtin_prefetch(pattern.BRowPointers(row, e + 2 * kAhead));
      const EntryRange b = pattern.BRow(row, e + kAhead);
      prefetch(b.begin);
      prefetch(b.end);
    }
    summary.Merge(pattern.Summarize(row, e));
  }
  return summary;
}

// Calls visit(column).
template <typename Visit>
void ForEachColumn(const ProductPattern& pattern, const RowFactors row, Visit visit) {
  const int32_t* b_cols = pattern.b_cols;
  for (int64_t e = row.a.begin; e < row.a.end; ++e) {
    const EntryRange b = pattern.BRow(row, e);
    for (int64_t i = b.begin; i < b.end; ++i) visit(static_cast<uint32_t>(b_cols[i]));
  }
}

// Calls visit(column, product).
template <typename T, typename Visit>
void ForEachProduct(const ProductView<T>& view, const RowFactors row, Visit visit) {
  const int32_t* b_cols = view.b_cols;
  const T* b_values = view.b_values;
  for (int64_t e = row.a.begin; e < row.a.end; ++e) {
    const EntryRange b = view.BRow(row, e);
    const Sum<T> scale(view.a_values[e]);
    for (int64_t i = b.begin; i < b.end; ++i) {
      visit(static_cast<uint32_t>(b_cols[i]), scale * Sum<T>(b_values[i]));
    }
  }
}

}  // namespace tf_csr_ops::cpu
