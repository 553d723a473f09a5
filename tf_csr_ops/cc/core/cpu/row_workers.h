// One thread's means of counting or filling a row, and the choice between them. The accumulators
// are kept out of line: inlined into one function, their inner loops spill registers.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tf_csr_ops/cc/core/cpu/bitmap_accumulator.h"
#include "tf_csr_ops/cc/core/cpu/column_bitmap.h"
#include "tf_csr_ops/cc/core/cpu/expanded_row.h"
#include "tf_csr_ops/cc/core/cpu/factored_row.h"
#include "tf_csr_ops/cc/core/cpu/hash_accumulator.h"
#include "tf_csr_ops/cc/core/cpu/short_row.h"

namespace tf_csr_ops::cpu {

class RowPolicy {
 public:
  explicit RowPolicy(int64_t total_work)
      : max_bitmap_span_(std::min(total_work * kBitmapColumnsPerWork, kMaxBitmapSpan)) {}

  static bool SuitsExpansion(const RowFactors& row, int64_t products) {
    if (products < row.a.size() / kMostlyEmpty) return false;
    return products <= std::max<int64_t>(kMaxShortRow, kMaxExpandedBRow * row.a.size());
  }

  bool SuitsBitmap(const RowSummary& row) const {
    return row.span.size() <= max_bitmap_span_ &&
           row.span.size() / kColumnsPerProduct < row.products;
  }

  template <typename S>
  static bool SuitsSumsByColumn(const RowSummary& row, int32_t entries) {
    return row.span.size() * sizeof(S) <= kMaxSumBytes &&
           row.products >= kMinProductsPerSum * entries;
  }

 private:
  // The mean length up to which rows of B are too short to loop over.
  static constexpr int64_t kMaxExpandedBRow = 6;
  // With this many rows of B per product, skipping the empty ones is predictable again.
  static constexpr int64_t kMostlyEmpty = 8;
  // Keeps a thread's scratch to a few megabytes, however wide the product.
  static constexpr int64_t kMaxBitmapSpan = 1 << 24;
  // Zeroing the bitmap at the start must not outweigh a small product.
  static constexpr int64_t kBitmapColumnsPerWork = 256;
  // Beyond this, scanning the bitmap's upper level costs more than hashing and sorting.
  static constexpr int64_t kColumnsPerProduct = 1 << 15;
  // Sums by column are scattered over the span, so they must stay in cache.
  static constexpr size_t kMaxSumBytes = 1 << 20;
  // They make each product cheaper and each entry dearer than sums by rank.
  static constexpr int64_t kMinProductsPerSum = 2;

  int64_t max_bitmap_span_;
};

class RowCounter {
 public:
  RowCounter(const Allocator& allocator, RowPolicy policy, const PackedRows* packed_b)
      : policy_(policy),
        packed_b_(packed_b),
        expanded_(allocator),
        bitmap_(allocator),
        table_(allocator) {}

  int32_t Count(const ProductPattern& pattern, const RowFactors row) {
    const int64_t products = CountProducts(
        pattern, row, [&](int64_t entry) { __builtin_prefetch(pattern.b_cols + entry); });
    if (row.a.size() == 1 || products <= 1) return products;
    if (!RowPolicy::SuitsExpansion(row, products))
      return CountLong(FactoredRow(pattern, row, packed_b_));
    expanded_.LoadColumns(pattern, row, products);
    // Counting needs no order, so a bitmap overtakes sooner than in filling.
    return products <= kMaxShortRow / 2 ? CountShortRow(expanded_) : CountLong(expanded_);
  }

 private:
  template <typename Row>
  int32_t CountLong(const Row& row) {
    const RowSummary summary = row.Summarize();
    return policy_.SuitsBitmap(summary) ? bitmap_.Count(row, summary) : table_.Count(row, summary);
  }

  RowPolicy policy_;
  const PackedRows* packed_b_;
  ExpandedRow<float> expanded_;
  ColumnBitmap bitmap_;
  ColumnTable table_;
};

template <typename T>
class RowFiller {
 public:
  RowFiller(const Allocator& allocator, RowPolicy policy, const PackedRows* packed_b)
      : policy_(policy),
        packed_b_(packed_b),
        expanded_(allocator),
        bitmap_(allocator),
        hash_(allocator) {}

  void Fill(const ProductView<T>& view, const RowFactors row, RowOutput<T> out) {
    if (out.size == 0) return;
    const int64_t products = CountProducts(view, row, [&](int64_t entry) {
      __builtin_prefetch(view.b_cols + entry);
      __builtin_prefetch(view.b_values + entry);
    });
    const FactoredRow factored(view, row, packed_b_);
    if (row.a.size() == 1) {
      return factored.ForEachProduct([&](uint32_t col, Sum<T> product) {
        *out.cols++ = col;
        *out.values++ = T(product);
      });
    }
    if (!RowPolicy::SuitsExpansion(row, products)) return FillLong(factored, out);
    expanded_.LoadProducts(view, row, products);
    if (products <= kMaxShortRow) return short_row_.Fill(expanded_, out);
    FillLong(expanded_, out);
  }

 private:
  template <typename Row>
  void FillLong(const Row& row, const RowOutput<T> out) {
    const RowSummary summary = row.Summarize();
    if (!policy_.SuitsBitmap(summary)) {
      hash_.Fill(row, out);
    } else if (RowPolicy::SuitsSumsByColumn<Sum<T>>(summary, out.size)) {
      bitmap_.FillByColumn(row, summary, out);
    } else {
      bitmap_.FillByRank(row, summary, out);
    }
  }

  RowPolicy policy_;
  const PackedRows* packed_b_;
  ExpandedRow<Sum<T>> expanded_;
  ShortRowAccumulator<T> short_row_;
  BitmapAccumulator<T> bitmap_;
  HashAccumulator<T> hash_;
};

}  // namespace tf_csr_ops::cpu
