#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/cpu/packed_rows.h"
#include "tf_csr_ops/cc/core/product.h"
#include "tf_csr_ops/cc/core/scalar.h"

namespace tf_csr_ops::cpu {

// The products of one row, read from the operands as they are needed. They come in the order of A's
// entries, so each sum is the same whichever accumulator or thread forms it.
//
// View is a ProductView, or a ProductPattern if no values are wanted.
template <typename View>
class FactoredRow {
 public:
  // `packed` holds B's rows, or is null.
  FactoredRow(const View& view, RowFactors factors, const PackedRows* packed)
      : view_(view), factors_(factors), packed_(packed) {}

  RowSummary Summarize() const {
    RowSummary summary;
    ForEachAEntry([&](int64_t e) { summary.Merge(view_.Summarize(factors_, e)); });
    return summary;
  }

  // Calls visit(column).
  template <typename Visit>
  void ForEachColumn(Visit visit) const {
    const int32_t* b_cols = view_.b_cols;
    ForEachAEntry([&](int64_t e) {
      const EntryRange b = view_.BRow(factors_, e);
      for (int64_t i = b.begin; i < b.end; ++i) visit(static_cast<uint32_t>(b_cols[i]));
    });
  }

  // Calls visit(word, mask) on pieces of the row's bitmap.
  template <typename Visit>
  void ForEachMask(Visit visit) const {
    if (!packed_) return ForEachColumn([&](uint32_t col) { visit(WordOf(col), MaskOf(col)); });
    const uint32_t* words = packed_->words.get();
    const uint64_t* masks = packed_->masks.get();
    ForEachAEntry([&](int64_t e) {
      const int64_t* pointers = packed_->row_pointers.get() + view_.BRowIndex(factors_, e);
      for (int64_t i = pointers[0], end = pointers[1]; i < end; ++i) visit(words[i], masks[i]);
    });
  }

  // Calls visit(column, product).
  template <typename Visit>
  void ForEachProduct(Visit visit) const {
    using S = Sum<typename View::Value>;
    const int32_t* b_cols = view_.b_cols;
    const auto* b_values = view_.b_values;
    ForEachAEntry([&](int64_t e) {
      const EntryRange b = view_.BRow(factors_, e);
      const S scale(view_.a_values[e]);
      for (int64_t i = b.begin; i < b.end; ++i) {
        visit(static_cast<uint32_t>(b_cols[i]), scale * S(b_values[i]));
      }
    });
  }

  // Adds each product to sums[column - origin]. The columns of a row of B differ, so several sums
  // can be read before any is written, which the processor could not know to be safe.
  template <typename S>
  void AddByColumn(S* sums, uint32_t origin) const {
    constexpr int kBatch = 8;
    const int32_t* b_cols = view_.b_cols;
    const auto* b_values = view_.b_values;
    sums -= origin;
    ForEachAEntry([&](int64_t e) {
      auto [i, end] = view_.BRow(factors_, e);
      const S scale(view_.a_values[e]);
      for (; i + kBatch <= end; i += kBatch) {
        S updated[kBatch];
        for (int j = 0; j < kBatch; ++j)
          updated[j] = sums[b_cols[i + j]] + scale * S(b_values[i + j]);
        for (int j = 0; j < kBatch; ++j) sums[b_cols[i + j]] = updated[j];
      }
      for (; i < end; ++i) sums[b_cols[i]] += scale * S(b_values[i]);
    });
  }

 private:
  template <typename Visit>
  void ForEachAEntry(Visit visit) const {
    for (int64_t e = factors_.a.begin, end = factors_.a.end; e < end; ++e) visit(e);
  }

  const View& view_;
  RowFactors factors_;
  const PackedRows* packed_;
};

// Rows of B are reached through two dependent loads at random places. While it counts, this starts
// those loads for the entries of A that come next, mostly in later rows, and calls
// prefetch(b_entry) on both ends of their rows of B.
template <typename Prefetch>
int64_t CountProducts(const ProductPattern& pattern, const RowFactors row, Prefetch prefetch) {
  constexpr int64_t kAhead = 12;
  constexpr int64_t kCachedEntries = 1 << 15;  // A smaller B needs no prefetching.
  const bool look_ahead = pattern.b_nnz > kCachedEntries && row.a.end + 2 * kAhead <= pattern.a_nnz;
  int64_t products = 0;
  for (int64_t e = row.a.begin; e < row.a.end; ++e) {
    if (look_ahead) {
      __builtin_prefetch(pattern.BRowPointers(row, e + 2 * kAhead));
      const EntryRange b = pattern.BRow(row, e + kAhead);
      prefetch(b.begin);
      prefetch(b.end);
    }
    products += pattern.BRow(row, e).size();
  }
  return products;
}

}  // namespace tf_csr_ops::cpu
