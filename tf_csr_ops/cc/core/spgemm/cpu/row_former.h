#pragma once

#include <algorithm>
#include <cstdint>

#include "tf_csr_ops/cc/core/device/cpu/device.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/accumulators/block_masks.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/accumulators/dense_accumulator.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/accumulators/hash_accumulator.h"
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
  // A way that the dtype rules out gets no key in the tally.
  void AddTo(RowTally& tally, bool can_use_blocks) const;

  int64_t copied, short_sorted, dense, dense_by_blocks, rank, sorted, hash, windows;
};

// One thread's means of forming rows, and the choice between them. The operands' values have type
// S, which is a type of sums.
template <typename S, typename Semiring>
class RowFormer {
 public:
  // `whole` is the Total of the product's chunks.
  RowFormer(const Device& device, const Product& product, const Chunk& whole);

  // Appends the chunk's entries to the buffer, and writes its size after each row to `row_ends`,
  // which is indexed by tall row.
  [[gnu::noinline]] void Form(const Chunk& chunk, ChunkBuffer<S>& buffer, int64_t* row_ends);

  // Appends one whole row.
  void Form(const ScaledRows<S>& b_rows, ChunkBuffer<S>& buffer) {
    FormRow(b_rows, b_masks_.get(), buffer);
  }

  // Adds the rows that it has formed so far.
  void AddTo(RowTally& tally) const { counts_.AddTo(tally, !kIsComplex<S>); }

 private:
  void FormRun(const RowRun& run, ChunkBuffer<S>& buffer, int64_t* row_ends);
  void FormBundle(const RowRun& run, int32_t begin, int32_t end, ChunkBuffer<S>& buffer,
                  int64_t* row_ends);
  void FormRow(const ScaledRows<S>& b_rows, const uint8_t* b_masks, ChunkBuffer<S>& buffer);

  static void Copy(const ScaledRows<S>& b_rows, ChunkBuffer<S>& buffer) {
    const ScaledRow<S> b_row = *b_rows.first;
    const auto room = buffer.Reserve(b_row.size);
    std::copy_n(b_rows.b_cols + b_row.begin, b_row.size, room.cols);
    std::transform(b_rows.b_values + b_row.begin, b_rows.b_values + b_row.begin + b_row.size,
                   room.sums, [&](S value) { return StartSum<Semiring>(b_row.scale, value); });
    buffer.Append(b_row.size);
  }

  ProductPattern pattern_;
  RowPolicy policy_;
  Array<const uint8_t> b_masks_;
  ScaledRowLoader<S> loader_;
  SortingAccumulator<S, Semiring> sorting_;
  DenseAccumulator<S, Semiring> dense_;
  RankAccumulator<S, Semiring> rank_;
  HashAccumulator<S, Semiring> hash_;
  RowCounts counts_{};
};

template <typename S, typename Semiring>
RowFormer<S, Semiring>::RowFormer(const Device& device, const Product& product, const Chunk& whole)
    : pattern_(product),
      policy_(device, product.b, whole, sizeof(S)),
      b_masks_(!kIsComplex<S> && policy_.MasksPay() ? BlockMasks(device, product.b) : nullptr),
      loader_(device.allocator(), product),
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
    FormRow(loader_.LoadRow(run, 0, *chunk.window), nullptr, buffer);
  });
  std::fill(row_ends + chunk.begin, row_ends + chunk.end, buffer.size());
}

template <typename S, typename Semiring>
void RowFormer<S, Semiring>::FormRun(const RowRun& run, ChunkBuffer<S>& buffer, int64_t* row_ends) {
  constexpr int kBundleSize = ScaledRowLoader<S>::kBundleSize;
  for (int32_t row = 0, end; row < run.rows; row = end) {
    const int32_t limit = row + std::min(run.rows - row, kBundleSize);
    for (end = limit; run.Entries(row, end).size() > kBundleSize;) end = row + (end - row) / 2;
    if (end == row) {
      Form(loader_.LoadRow(run, row), buffer);
      row_ends[end++] = buffer.size();
    } else if (run.Entries(row, end).size() == 0) {
      std::fill(row_ends + row, row_ends + end, buffer.size());
    } else {
      FormBundle(run, row, end, buffer, row_ends);
    }
  }
}

// Each stretch of short rows is sorted in one go.
template <typename S, typename Semiring>
void RowFormer<S, Semiring>::FormBundle(const RowRun& run, int32_t begin, int32_t end,
                                        ChunkBuffer<S>& buffer, int64_t* row_ends) {
  loader_.LoadBundle(run, run.Entries(begin, end));
  int32_t starts[ScaledRowLoader<S>::kBundleSize + 1];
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
