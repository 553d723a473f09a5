// Forms rows of the result on one thread: it loads each row's scaled rows, and passes them to the
// accumulator that the RowPolicy chooses.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tf_csr_ops/cc/core/device/cpu/device.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/accumulators/block_masks.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/accumulators/dense_accumulator.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/accumulators/hash_accumulator.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/accumulators/narrow_accumulator.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/accumulators/rank_accumulator.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/accumulators/sorting_accumulator.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/chunk_buffer.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/row_chunks.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/row_policy.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/scaled_row_loader.h"
#include "tf_csr_ops/cc/core/spgemm/spgemm.h"

namespace tf_csr_ops::cpu {

// How many rows were formed in each way.
struct RowCounts {
  void operator+=(const RowCounts& other);

  // A way that the dtype rules out gets no key in the tally.
  void AddTo(RowTally& tally, bool can_use_blocks) const;

  int64_t narrow, copied, dense, dense_by_blocks, rank, sorted, hash;
  int64_t short_sorted;  // Sorted together with their neighbours.
  int64_t windows;       // Of hubs. Each is also counted under the way in which it was formed.
};

// One thread's accumulators. The operands' values must already have the type S of the sums. To get
// one for each thread, copy a RowFormer before its first use: the copies share B's block masks.
template <typename S, typename Semiring>
class RowFormer {
 public:
  // `whole` is the Total of the product's chunks.
  RowFormer(const Device& device, const Product& product, const Chunk& whole);

  // Appends the chunk's entries to the buffer, and writes the buffer's size after each row to
  // `row_ends`, which is indexed by tall row.
  void Form(const Chunk& chunk, ChunkBuffer<S>& buffer, int64_t* row_ends);

  // Appends one whole row.
  void Form(const ScaledRows<S>& b_rows, ChunkBuffer<S>& buffer) {
    FormRow(b_rows, b_masks_.get(), buffer);
  }

  const RowCounts& counts() const { return counts_; }

 private:
  void FormRun(const RowRun& run, ChunkBuffer<S>& buffer, int64_t* row_ends);
  void FormBundle(const RowRun& run, int32_t begin, int32_t end, ChunkBuffer<S>& buffer,
                  int64_t* row_ends);
  void FormRow(const ScaledRows<S>& b_rows, const uint8_t* b_masks, ChunkBuffer<S>& buffer);

  // A row with a single scaled row is in order already, and needs no accumulator.
  static void Copy(const ScaledRows<S>& b_rows, ChunkBuffer<S>& buffer) {
    const ScaledRow<S> b_row = *b_rows.first;
    const auto room = buffer.Reserve(b_row.size);
    std::copy_n(b_rows.b_cols + b_row.begin, b_row.size, room.cols);
    std::transform(b_rows.b_values + b_row.begin, b_rows.b_values + b_row.begin + b_row.size,
                   room.sums, [&](S value) { return StartSum<Semiring>(b_row.scale, value); });
    buffer.Append(b_row.size);
  }

  ProductPattern pattern_;
  bool is_narrow_;
  RowPolicy policy_;
  Array<const uint8_t> b_masks_;  // B's BlockMasks, or null if they would not pay.
  ScaledRowLoader<S> loader_;
  NarrowAccumulator<S, Semiring> narrow_;
  SortingAccumulator<S, Semiring> sorting_;
  DenseAccumulator<S, Semiring> dense_;
  RankAccumulator<S, Semiring> rank_;
  HashAccumulator<S, Semiring> hash_;
  RowCounts counts_{};
};

template <typename S, typename Semiring>
RowFormer<S, Semiring>::RowFormer(const Device& device, const Product& product, const Chunk& whole)
    : pattern_(product),
      is_narrow_(IsNarrow(product)),
      policy_(device, product.b, whole, sizeof(S)),
      b_masks_(!kIsComplex<S> && !is_narrow_ && policy_.MasksPay() ? BlockMasks(device, product.b)
                                                                   : nullptr),
      loader_(device.allocator(), product),
      narrow_(product),
      sorting_(device.allocator(), product.b.shape.cols()),
      dense_(device.allocator(), HasAvx2(device)),
      rank_(device.allocator()),
      hash_(device.allocator()) {}

template <typename S, typename Semiring>
void RowFormer<S, Semiring>::Form(const Chunk& chunk, ChunkBuffer<S>& buffer, int64_t* row_ends) {
  if (!chunk.window) {
    return pattern_.ForEachRun(chunk.begin, chunk.end, [&](const RowRun& run) {
      FormRun(run, buffer, row_ends + run.first_tall_row);
    });
  }
  ++counts_.windows;
  pattern_.ForEachRun(chunk.begin, chunk.begin + 1, [&](const RowRun& run) {
    // A window holds only parts of B's rows, which the block masks do not describe.
    FormRow(loader_.LoadRow(run, 0, *chunk.window), nullptr, buffer);
  });
  std::fill(row_ends + chunk.begin, row_ends + chunk.end, buffer.size());
}

// Cuts the run into bundles, and forms each. Here `row_ends` is indexed by the run's rows.
template <typename S, typename Semiring>
void RowFormer<S, Semiring>::FormRun(const RowRun& run, ChunkBuffer<S>& buffer, int64_t* row_ends) {
  if (is_narrow_) {
    counts_.narrow += run.rows;
    return narrow_.Form(run, buffer, row_ends);
  }
  constexpr int kBundleSize = ScaledRowLoader<S>::kBundleSize;
  for (int32_t row = 0, end; row < run.rows; row = end) {
    // Halve the rows [row, end) until their entries of A fit in a bundle.
    const int32_t limit = row + std::min(run.rows - row, kBundleSize);
    for (end = limit; run.Entries(row, end).size() > kBundleSize;) end = row + (end - row) / 2;
    if (end == row) {  // This row alone is too long for a bundle.
      Form(loader_.LoadRow(run, row), buffer);
      row_ends[end++] = buffer.size();
    } else if (run.Entries(row, end).size() == 0) {
      std::fill(row_ends + row, row_ends + end, buffer.size());
    } else {
      FormBundle(run, row, end, buffer, row_ends);
    }
  }
}

// Forms the rows [begin, end) of a bundle. Each stretch of short rows goes to the sorting
// accumulator in one call, and the rows between the stretches are formed one by one.
template <typename S, typename Semiring>
void RowFormer<S, Semiring>::FormBundle(const RowRun& run, int32_t begin, int32_t end,
                                        ChunkBuffer<S>& buffer, int64_t* row_ends) {
  loader_.LoadBundle(run, run.Entries(begin, end));
  int32_t starts[ScaledRowLoader<S>::kBundleSize + 1];  // Of each row's terms in the stretch.
  starts[0] = 0;
  for (int32_t row = begin; row < end; ++row) {
    const int32_t first = row;
    for (; row < end; ++row) {
      const ScaledRows<S> b_rows = loader_[run.Entries(row, row + 1)];
      if (!policy_.IsShort(b_rows)) break;
      starts[row - first + 1] = starts[row - first] + b_rows.terms;
    }
    if (row > first) {
      counts_.short_sorted += row - first;
      sorting_.Form(loader_[run.Entries(first, row)], starts, row - first, buffer,
                    row_ends + first);
    }
    if (row == end) break;
    Form(loader_[run.Entries(row, row + 1)], buffer);
    row_ends[row] = buffer.size();
  }
}

template <typename S, typename Semiring>
void RowFormer<S, Semiring>::FormRow(const ScaledRows<S>& b_rows, const uint8_t* b_masks,
                                     ChunkBuffer<S>& buffer) {
  if (b_rows.size() == 0) return;
  if (b_rows.size() == 1) {
    ++counts_.copied;
    return Copy(b_rows, buffer);
  }
  const ColumnRange span = policy_.SpanOf(b_rows);
  switch (policy_.Choose(b_rows.terms, span.size())) {
    case Accumulator::kDense:
      ++(b_masks ? counts_.dense_by_blocks : counts_.dense);
      return dense_.Form(b_rows, span, b_masks, buffer);
    case Accumulator::kRank:
      ++counts_.rank;
      return rank_.Form(b_rows, span, buffer);
    case Accumulator::kSorting:
      ++counts_.sorted;
      return sorting_.Form(b_rows, buffer);
    case Accumulator::kHash:
      ++counts_.hash;
      return hash_.Form(b_rows, span, buffer);
  }
}

}  // namespace tf_csr_ops::cpu
