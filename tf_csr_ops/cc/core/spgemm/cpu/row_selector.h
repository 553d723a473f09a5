// One thread's means of finding the kept entries of a row of a product.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "tf_csr_ops/cc/core/device/cpu/scratch.h"
#include "tf_csr_ops/cc/core/select/cpu/select.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/row_former.h"

namespace tf_csr_ops::cpu {

// A positive sum proves that its entry is stored. So a row whose kept entries are all positive
// needs neither its pattern nor its order: only sums by column, of which few pass the bar. Any
// other row is formed whole. Both add in the order of A's entries, and so agree to the last bit.
template <typename T, typename Semiring>
class RowSelector {
 public:
  using Entries = std::vector<typename BestEntries<T>::Entry>;

  // As for a RowFormer, the operands' values have the type of sums.
  RowSelector(const Device& device, const Product& product, const Chunk& whole,
              const Selection& selection)
      : max_span_(std::min<int64_t>(kColumnsPerWork * whole.work, kMaxSumBytes / sizeof(S))),
        loader_(device.allocator(), product),
        former_(device, product, whole),
        buffer_(device.allocator()),
        best_(selection),
        sums_(device.allocator()) {}

  const Entries& Select(const RowRun& run, int32_t row) {
    const ScaledRows<S> b_rows = loader_.LoadRow(run, row);
    if constexpr (kIsPlusTimes<Semiring>) {
      const RowSummary summary{b_rows.terms, b_rows.Span()};
      const bool keeps_only_positive = best_.floor() >= KeyOf(T{});
      const bool keeps_few = summary.terms >= kTermsPerKept * static_cast<int64_t>(best_.top_k());
      if (summary.terms > 0 && summary.span.size() <= max_span_ &&
          (keeps_few || (keeps_only_positive && IsDense(summary)))) {
        OfferPositive(b_rows, summary);
        const Entries& kept = best_.Finish();
        if (keeps_only_positive || kept.size() == best_.top_k()) return kept;
      }
    }
    best_.Clear();
    buffer_.Clear();
    former_.Form(b_rows, buffer_);
    for (int64_t i = 0; i < buffer_.size(); ++i)
      best_.Offer(buffer_.cols()[i], T(buffer_.sums()[i]));
    return best_.Finish();
  }

 private:
  using S = Sum<T>;

  static constexpr int64_t kTermsPerKept = 4;
  static constexpr int64_t kMaxSumBytes = 8 << 20;
  // Zeroing the sums at the start must not outweigh a small product.
  static constexpr int64_t kColumnsPerWork = 16;
  // Up to this, to look at every column takes less than to walk the terms again.
  static constexpr int64_t kColumnsPerTerm = 8;
  static constexpr int kScanStep = 32;

  static bool IsDense(const RowSummary& row) {
    return row.span.size() <= kColumnsPerTerm * row.terms;
  }

  [[gnu::noinline]] void OfferPositive(const ScaledRows<S> b_rows, const RowSummary& summary) {
    static_assert(kIsPlusTimes<Semiring>, "A sum with no terms must be zero, and so not positive.");
    const uint32_t origin = summary.span.begin, size = summary.span.size();
    S* sums = sums_.Reserve(size + kScanStep);
    b_rows.ForEachFewEntries(
        [by_column = sums - origin](S scale, const auto& cols, const S* values) {
          ReduceDistinct<Semiring>(scale, cols, values, by_column);
        });

    best_.Clear();
    S too_low = TooLow();
    const auto take = [&](uint32_t col) {
      const S sum = std::exchange(sums[col - origin], 0);
      if (sum <= too_low) return;
      if (KeyOf(T(sum)) > KeyOf(T{})) best_.Offer(col, T(sum));
      too_low = TooLow();
    };
    if (!IsDense(summary)) {
      return b_rows.template ForEachTerm<Semiring>([&](uint32_t col, S) { take(col); });
    }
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

  int64_t max_span_;
  ScaledRowLoader<S> loader_;
  RowFormer<S, Semiring> former_;
  ChunkBuffer<S> buffer_;
  BestEntries<T> best_;
  Scratch<S> sums_;  // All zero between rows.
};

}  // namespace tf_csr_ops::cpu
