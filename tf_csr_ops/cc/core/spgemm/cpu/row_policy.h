// The rules that choose an accumulator for each row, and their tuning constants.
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

// The choice turns mainly on a row's columns per term: the size of its span, divided by its number
// of terms. As that grows, the best accumulator goes from dense to rank, and then to sorting or
// hash. All of them give the same bits, so these rules affect only speed and memory.
class RowPolicy {
 public:
  // `whole` is the Total of the product's chunks.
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
    // A single scaled row could simply be copied, so it is worth only the smallest network.
    return has_avx2_ && row.terms <= (row.size() == 1 ? avx2::kLanes : kMaxShortRow);
  }

  // A range that holds all the row's columns. Finding the true span takes two loads for each scaled
  // row, so the result's whole width is used instead if that is narrow enough.
  template <typename S>
  ColumnRange SpanOf(const ScaledRows<S>& row) const {
    const bool narrow = width_ <= std::min(kWholeWidthColumnsPerTerm * row.terms, max_dense_span_);
    return narrow ? ColumnRange{0, width_} : row.Span();
  }

  // `span` is the size of the row's span.
  Accumulator Choose(int64_t terms, int64_t span) const {
    if (span <= std::min(dense_columns_per_term_ * terms, max_dense_span_)) {
      return Accumulator::kDense;
    }
    if (!has_avx2_) return Accumulator::kHash;
    const bool can_sort = terms <= kMaxSortedTerms;
    const int64_t columns_per_term = can_sort ? kColumnsPerTermToSort : kColumnsPerTermToHash;
    if (terms <= span && span <= std::min(columns_per_term * terms, max_rank_span_)) {
      return Accumulator::kRank;
    }
    return can_sort ? Accumulator::kSorting : Accumulator::kHash;
  }

 private:
  // Rows of up to this many terms are sorted with their neighbours. In longer rows the network
  // costs more for each term than the other accumulators; in shorter ones their fixed costs
  // dominate.
  static constexpr int64_t kMaxShortRow = 64;

  // These keep a thread's scratch to a few megabytes, however wide the product. Lower limits send
  // more rows to the slower sorting and hash accumulators.
  static constexpr int64_t kMaxDenseBytes = 8 << 20, kMaxRankSpan = 1 << 24;
  // The same limits, for each unit of the whole product's work. With higher ones, clearing the
  // scratch at the start would outweigh a small product.
  static constexpr int64_t kDenseColumnsPerWork = 4, kRankColumnsPerWork = 128;

  // Up to this, the whole width stands in for the span. A larger value searches more columns that
  // are empty, and a smaller one finds the span of more rows.
  static constexpr int64_t kWholeWidthColumnsPerTerm = 4;

  // The dense accumulator pays while several terms fall on each cache line of sums. Beyond these
  // limits it misses the cache; below them the others do more work for each term. The second
  // applies if B's columns cluster, or if there is no AVX2 and so only the hash table is left.
  static constexpr int64_t kDenseColumnsPerTerm = 16, kClusteredColumnsPerTerm = 2048;
  // B's columns *cluster* from this EntriesPerBlock on. A lower value gives scattered rows to the
  // dense accumulator, and a higher one denies it rows that it would form fastest.
  static constexpr double kEntriesPerBlockToCluster = 1.4;

  // The rank accumulator passes over a bit for each column of the span. Beyond these limits that
  // costs more than to sort the row or, if it is too long for that, to hash it. Below, it costs
  // less.
  static constexpr int64_t kColumnsPerTermToSort = 192, kColumnsPerTermToHash = 2048;

  // Reducing a whole column block costs about as much as this many single terms, so emptier blocks
  // are faster term by term.
  static constexpr double kEntriesPerBlockToMask = 3;
  // Making the masks costs about one term for each entry of B. They pay only if the average entry
  // is used more often than this.
  static constexpr int64_t kUsesToMask = 8;

  bool has_avx2_, masks_pay_;
  int32_t width_;  // The result's number of columns.
  int64_t max_dense_span_, max_rank_span_, dense_columns_per_term_;
};

}  // namespace tf_csr_ops::cpu
