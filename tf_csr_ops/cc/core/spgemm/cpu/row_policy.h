#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "tf_csr_ops/cc/core/device/cpu/avx2.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/accumulators/block_masks.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/accumulators/term_sorter.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/row_chunks.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/scaled_rows.h"

namespace tf_csr_ops::cpu {

enum class Accumulator { kDense, kRank, kSorting, kHash };

// Which accumulator suits a row. That turns on the row's *spread*: the columns of its span for each
// of its terms.
class RowPolicy {
 public:
  RowPolicy(const Device& device, const Csr& b, const Chunk& whole, size_t sum_bytes)
      : has_avx2_(HasAvx2(device)),
        width_(b.shape.cols()),
        max_dense_span_(
            std::min<int64_t>(kDenseColumnsPerWork * whole.work, kMaxDenseBytes / sum_bytes)),
        max_rank_span_(std::min(kRankColumnsPerWork * whole.work, kMaxRankSpan)) {
    const double entries_per_block = EntriesPerBlock(b);
    const bool clusters = entries_per_block >= kEntriesPerBlockToCluster;
    dense_columns_per_term_ =
        clusters || !has_avx2_ ? kClusteredColumnsPerTerm : kDenseColumnsPerTerm;
    masks_pay_ = has_avx2_ && entries_per_block >= kEntriesPerBlockToMask &&
                 whole.terms > kUsesToMask * b.nnz;
  }

  // Whether B's BlockMasks save more than they cost.
  bool MasksPay() const { return masks_pay_; }

  // Whether to sort the row together with its neighbours, whatever its span.
  template <typename S>
  bool IsShort(const ScaledRows<S>& row) const {
    // A single b_row is in order already, so it is worth only the smallest network.
    return has_avx2_ && row.terms <= (row.size() == 1 ? avx2::kLanes : kMaxShortRow);
  }

  // The whole width, if that is too narrow to be worth a look at each b_row.
  template <typename S>
  ColumnRange SpanOf(const ScaledRows<S>& row) const {
    const bool narrow = width_ <= std::min(kWholeWidthColumnsPerTerm * row.terms, max_dense_span_);
    return narrow ? ColumnRange{0, width_} : row.Span();
  }

  Accumulator Choose(int64_t terms, int64_t span) const {
    if (span <= std::min(dense_columns_per_term_ * terms, max_dense_span_))
      return Accumulator::kDense;
    if (!has_avx2_) return Accumulator::kHash;
    const bool can_sort = terms <= kMaxSortedTerms;
    const int64_t columns_per_term = can_sort ? kColumnsPerTermToSort : kColumnsPerTermToHash;
    if (terms <= span && span <= std::min(columns_per_term * terms, max_rank_span_)) {
      return Accumulator::kRank;
    }
    return can_sort ? Accumulator::kSorting : Accumulator::kHash;
  }

 private:
  static constexpr int64_t kMaxShortRow = 64;

  // These keep a thread's scratch to a few megabytes, however wide the product.
  static constexpr int64_t kMaxDenseBytes = 8 << 20, kMaxRankSpan = 1 << 24;
  // Zeroing it at the start must not outweigh a small product.
  static constexpr int64_t kDenseColumnsPerWork = 4, kRankColumnsPerWork = 128;

  static constexpr int64_t kWholeWidthColumnsPerTerm = 4;
  // Dense sums pay while several terms fall on each cache line: in a crowded span, or in any
  // where B's columns cluster.
  static constexpr int64_t kDenseColumnsPerTerm = 16;
  static constexpr int64_t kClusteredColumnsPerTerm = 2048;
  static constexpr double kEntriesPerBlockToCluster = 1.4;
  // Beyond these, counting through the bitmap costs more than the other accumulator.
  static constexpr int64_t kColumnsPerTermToSort = 192;
  static constexpr int64_t kColumnsPerTermToHash = 2048;

  // A block costs as much as this many single terms, and masking an entry as much as one.
  static constexpr double kEntriesPerBlockToMask = 3;
  static constexpr int64_t kUsesToMask = 8;

  bool has_avx2_, masks_pay_;
  int32_t width_;
  int64_t max_dense_span_, max_rank_span_, dense_columns_per_term_;
};

}  // namespace tf_csr_ops::cpu
