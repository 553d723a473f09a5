// One thread's means of finding the kept entries of a row of a product.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "tf_csr_ops/cc/core/cpu/best_entries.h"
#include "tf_csr_ops/cc/core/cpu/row_workers.h"
#include "tf_csr_ops/cc/core/cpu/scratch.h"

namespace tf_csr_ops::cpu {

// A positive sum proves that its entry is stored. So a row whose kept entries are all positive
// needs neither its pattern nor its order: only sums by column, of which few pass the bar. Any
// other row is formed whole. Both add in the order of A's entries, and so agree to the last bit.
template <typename T>
class RowSelector {
 public:
  using Entries = std::vector<typename BestEntries<T>::Entry>;

  RowSelector(const Allocator& allocator, RowPolicy policy, const PackedRows* packed_b,
              const Selection& selection)
      : counter_(allocator, policy, packed_b),
        filler_(allocator, policy, packed_b),
        policy_(policy),
        best_(selection),
        sums_(allocator),
        cols_(allocator),
        values_(allocator) {}

  const Entries& Select(const ProductView<T>& view, const RowFactors factors) {
    const FactoredRow row(view, factors, nullptr);
    const RowSummary summary = row.Summarize();
    const bool keeps_only_positive = best_.floor() >= KeyOf(T{});
    const bool keeps_few =
        summary.products >= kProductsPerKept * static_cast<int64_t>(best_.top_k());
    if (summary.products > 0 && SuitsSumsByColumn(summary) &&
        (keeps_few || (keeps_only_positive && IsDense(summary)))) {
      OfferPositive(row, summary);
      const Entries& kept = best_.Finish();
      if (keeps_only_positive || kept.size() == best_.top_k()) return kept;
    }
    best_.Clear();
    if (summary.products > 0) {
      const int32_t size = counter_.Count(view, factors);
      const RowOutput<T> whole{cols_.Reserve(size), values_.Reserve(size), size};
      filler_.Fill(view, factors, whole);
      best_.OfferAll(whole.cols, whole.values, size);
    }
    return best_.Finish();
  }

 private:
  using S = Sum<T>;

  static constexpr int64_t kProductsPerKept = 4;
  static constexpr int64_t kMaxSumBytes = 8 << 20;
  // Up to this, to look at every column takes less than to walk the products again.
  static constexpr int64_t kColumnsPerProduct = 8;
  static constexpr int kScanStep = 32;

  bool SuitsSumsByColumn(const RowSummary& row) const {
    return row.span.size() * sizeof(S) <= kMaxSumBytes && policy_.SuitsBitmap(row);
  }

  static bool IsDense(const RowSummary& row) {
    return row.span.size() <= kColumnsPerProduct * row.products;
  }

  template <typename Row>
  [[gnu::noinline]] void OfferPositive(const Row& row, const RowSummary& summary) {
    const uint32_t origin = summary.span.begin, size = summary.span.size();
    S* sums = sums_.Reserve(size + kScanStep);
    row.AddByColumn(sums, origin);

    best_.Clear();
    S too_low = TooLow();
    const auto take = [&](uint32_t col) {
      const S sum = std::exchange(sums[col - origin], 0);
      if (sum <= too_low) return;
      if (KeyOf(T(sum)) > KeyOf(T{})) best_.Offer(col, T(sum));
      too_low = TooLow();
    };
    if (!IsDense(summary)) return row.ForEachColumn(take);
    for (uint32_t first = 0; first < size; first += kScanStep) {
      if (AnyAbove(sums + first, too_low)) {
        for (int i = 0; i < kScanStep; ++i) take(origin + first + i);
      } else {
        std::fill_n(sums + first, kScanStep, 0);
      }
    }
  }

  // NaN counts as above.
  static bool AnyAbove(const S* sums, S limit) {
    Key<T> above = 0;
#pragma GCC unroll 1  // Left as a loop, it is vectorised.
    for (int i = 0; i < kScanStep; ++i) above |= sums[i] <= limit ? 0 : ~Key<T>{0};
    return above;
  }

  // A sum up to this is not positive, or is below the bar once it is rounded to T.
  S TooLow() const {
    constexpr Key<T> kStep = sizeof(T) == 2 ? 1 << 16 : 1;  // Down to the next bfloat16, or less.
    const Key<T> zero = KeyOf(T{}),
                 bar = std::min(best_.bar(), KeyOf(std::numeric_limits<S>::max()));
    if (bar <= zero + kStep) return 0;
    const S below = BitCast<S>(bar - zero - kStep);
    return KeyOf(T(below)) < bar ? below : 0;
  }

  RowCounter counter_;
  RowFiller<T> filler_;
  RowPolicy policy_;
  BestEntries<T> best_;
  Scratch<S> sums_;  // All zero between rows.
  Scratch<int32_t> cols_;
  Scratch<T> values_;
};

}  // namespace tf_csr_ops::cpu
