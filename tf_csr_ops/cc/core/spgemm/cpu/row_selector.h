// The rows of a selected product, which keeps only the entries that pass `top_k` and `threshold`.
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

// One thread's means of finding the kept entries of a row. In general, it forms the row whole and
// offers each entry to BestEntries.
//
// There is a short cut. The terms are added into an array of zeros, one for each
// column. A positive sum there proves that its entry is stored, so if all the kept entries are
// positive, the row needs neither its pattern nor a sort. Both ways add in the order of A's
// entries, and so agree to the last bit.
template <typename T>
class RowSelector {
 public:
  using Entries = std::vector<typename BestEntries<T>::Entry>;

  // As for a RowFormer, the operands' values must already have the type Sum<T>.
  RowSelector(const Device& device, const Product& product, const Chunk& whole,
              const Selection& selection)
      : max_span_(std::min<int64_t>(kColumnsPerWork * whole.work, kMaxSumBytes / sizeof(S))),
        loader_(device.allocator(), product),
        former_(device, product, whole),
        buffer_(device.allocator()),
        best_(selection),
        sums_(device.allocator()) {}

  // The kept entries in order of column. They are valid until the next call.
  const Entries& Select(const RowRun& run, int32_t row) {
    const ScaledRows<S> b_rows = loader_.LoadRow(run, row);
    const int32_t tall_row = run.first_tall_row + row;
    best_.Start(tall_row);
    const RowSummary summary{b_rows.terms, b_rows.Span()};
    const bool keeps_only_positive = best_.floor() >= KeyOf(T{});
    const bool keeps_few = summary.terms >= kTermsPerKept * static_cast<int64_t>(best_.top_k());
    if (summary.terms > 0 && summary.span.size() <= max_span_ &&
        (keeps_few || (keeps_only_positive && IsDense(summary)))) {
      OfferPositive(b_rows, summary);
      const Entries& kept = best_.Finish();
      // If fewer than top_k entries are positive, others may be kept, and the row is formed whole.
      if (keeps_only_positive || kept.size() == best_.top_k()) return kept;
      best_.Start(tall_row);
    }
    buffer_.Clear();
    former_.Form(b_rows, buffer_);
    for (int64_t i = 0; i < buffer_.size(); ++i) {
      best_.Offer(buffer_.cols()[i], T(buffer_.sums()[i]));
    }
    return best_.Finish();
  }

 private:
  using S = Sum<T>;

  // The short cut is tried on a row with this many terms for each entry to keep. With fewer, it
  // would fail more often, and such a row is walked twice. With more, rows that it suits would miss
  // it.
  static constexpr int64_t kTermsPerKept = 4;
  // A larger limit lets wider rows take the short cut, and costs each thread more memory.
  static constexpr int64_t kMaxSumBytes = 8 << 20;
  // The same limit, for each unit of the whole product's work. With a higher one, clearing the sums
  // at the start would outweigh a small product.
  static constexpr int64_t kColumnsPerWork = 16;
  // Up to this, the sums are found faster by a scan of the span, and beyond it by a second walk
  // over the terms.
  static constexpr int64_t kColumnsPerTerm = 8;
  // The scan tests this many sums at once. A longer step has fewer branches, but is more likely to
  // hold a candidate, and then all its sums are taken one by one.
  static constexpr int kScanStep = 32;

  static bool IsDense(const RowSummary& row) {
    return row.span.size() <= kColumnsPerTerm * row.terms;
  }

  // The short cut: it offers the row's positive entries to `best_`, and leaves `sums_` all zero.
  [[gnu::noinline]] void OfferPositive(const ScaledRows<S> b_rows, const RowSummary& summary) {
    const uint32_t origin = summary.span.begin, size = summary.span.size();
    S* sums = sums_.Reserve(size + kScanStep);
    b_rows.ForEachFewEntries(
        [by_column = sums - origin](S scale, const auto& cols, const S* values) {
          ReduceDistinct<PlusTimes>(scale, cols, values, by_column);
        });

    S too_low = TooLow();
    const auto take = [&](uint32_t col) {
      const S sum = std::exchange(sums[col - origin], 0);
      if (sum <= too_low) return;
      if (KeyOf(T(sum)) > KeyOf(T{})) best_.Offer(col, T(sum));
      too_low = TooLow();
    };
    if (!IsDense(summary)) {
      return b_rows.template ForEachTerm<PlusTimes>([&](uint32_t col, S) { take(col); });
    }
    for (uint32_t first = 0; first < size; first += kScanStep) {
      if (AnyAbove(sums + first, too_low)) {
        for (int i = 0; i < kScanStep; ++i) take(origin + first + i);
      } else {
        std::fill_n(sums + first, kScanStep, 0);
      }
    }
  }

  // Whether any of kScanStep sums is above the limit or is NaN, which is selected as the largest.
  static bool AnyAbove(const S* sums, S limit) {
    Key<T> above = 0;
#pragma GCC unroll 1  // Left as a loop, it is vectorised.
    for (int i = 0; i < kScanStep; ++i) above |= sums[i] <= limit ? 0 : ~Key<T>{0};
    return above;
  }

  // A limit that lets most sums be dismissed without being rounded to T. A sum up to it is either
  // not positive, or is below the bar of `best_` once it is rounded. The key of a positive number
  // is its bits plus the key of zero, so a step down from the bar's key gives a number just below
  // it.
  S TooLow() const {
    // For both 16-bit types, the step is that of bfloat16, which is the coarser.
    constexpr Key<T> kStep = sizeof(T) == 2 ? 1 << 16 : 1;
    const Key<T> zero = KeyOf(T{}),
                 bar = std::min(best_.bar(), KeyOf(std::numeric_limits<S>::max()));
    if (bar <= zero + kStep) return 0;
    const S below = BitCast<S>(bar - zero - kStep);
    return KeyOf(T(below)) < bar ? below : 0;
  }

  int64_t max_span_;  // The widest span that may take the short cut.
  ScaledRowLoader<S> loader_;
  RowFormer<S, PlusTimes> former_;
  ChunkBuffer<S> buffer_;
  BestEntries<T> best_;
  Scratch<S> sums_;  // The short cut's sums. They are all zero between rows.
};

}  // namespace tf_csr_ops::cpu
