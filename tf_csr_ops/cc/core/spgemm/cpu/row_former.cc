#include "tf_csr_ops/cc/core/spgemm/cpu/row_former.h"

#include <algorithm>

#include "tf_csr_ops/cc/core/spgemm/cpu/accumulators/block_masks.h"

namespace tf_csr_ops::cpu {
namespace {

template <typename S>
void Copy(const Terms<S>& terms, Stage<S>& stage) {
  const Term<S> term = *terms.first;
  const auto room = stage.Reserve(term.size);
  std::copy_n(terms.b_cols + term.begin, term.size, room.cols);
  std::transform(terms.b_values + term.begin, terms.b_values + term.begin + term.size, room.sums,
                 [&](S value) { return StartSum(term.scale * value); });
  stage.Append(term.size);
}

}  // namespace

template <typename S>
RowFormer<S>::RowFormer(const Device& device, const Product& product, const Chunk& whole)
    : pattern_(product),
      policy_(device, product.b, whole, sizeof(S)),
      b_masks_(!kIsComplex<S> && policy_.MasksPay() ? BlockMasks(device, product.b) : nullptr),
      loader_(device.allocator(), product),
      sorting_(device.allocator(), product.b.shape.cols()),
      dense_(device.allocator(), HasAvx2(device)),
      rank_(device.allocator()),
      hash_(device.allocator()) {}

template <typename S>
void RowFormer<S>::Form(const Chunk& chunk, Stage<S>& stage, int64_t* row_ends) {
  if (!chunk.slice) {
    return pattern_.ForEachRun(chunk.begin, chunk.end, [&](const RowRun& run) {
      FormRun(run, stage, row_ends + run.first_tall_row);
    });
  }
  ++counts_.slices;
  pattern_.ForEachRun(chunk.begin, chunk.begin + 1, [&](const RowRun& run) {
    FormRow(loader_.LoadRow(run, 0, *chunk.slice), nullptr, stage);
  });
  std::fill(row_ends + chunk.begin, row_ends + chunk.end, stage.size());
}

template <typename S>
void RowFormer<S>::FormRun(const RowRun& run, Stage<S>& stage, int64_t* row_ends) {
  constexpr int kWindow = TermLoader<S>::kWindow;
  for (int32_t row = 0, end; row < run.rows; row = end) {
    const int32_t limit = row + std::min(run.rows - row, kWindow);
    for (end = limit; run.Entries(row, end).size() > kWindow;) end = row + (end - row) / 2;
    if (end == row) {
      Form(loader_.LoadRow(run, row), stage);
      row_ends[end++] = stage.size();
    } else if (run.Entries(row, end).size() == 0) {
      std::fill(row_ends + row, row_ends + end, stage.size());
    } else {
      FormWindow(run, row, end, stage, row_ends);
    }
  }
}

// Each stretch of short rows is sorted in one go.
template <typename S>
void RowFormer<S>::FormWindow(const RowRun& run, int32_t begin, int32_t end, Stage<S>& stage,
                              int64_t* row_ends) {
  loader_.LoadWindow(run, run.Entries(begin, end));
  int32_t starts[TermLoader<S>::kWindow + 1];
  starts[0] = 0;
  for (int32_t row = begin; row < end; ++row) {
    const int32_t first = row;
    for (; row < end; ++row) {
      const Terms<S> terms = loader_[run.Entries(row, row + 1)];
      if (!policy_.IsShort(terms)) break;
      starts[row - first + 1] = starts[row - first] + terms.products;
    }
    if (row > first) {
      counts_.short_sorted += row - first;
      sorting_.Form(loader_[run.Entries(first, row)], starts, row - first, stage, row_ends + first);
    }
    if (row == end) break;
    Form(loader_[run.Entries(row, row + 1)], stage);
    row_ends[row] = stage.size();
  }
}

template <typename S>
void RowFormer<S>::FormRow(const Terms<S>& terms, const uint8_t* b_masks, Stage<S>& stage) {
  if (terms.size() == 0) return;
  if (terms.size() == 1) {
    ++counts_.copied;
    return Copy(terms, stage);
  }
  const ColumnRange span = policy_.SpanOf(terms);
  switch (policy_.Choose(terms.products, span.size())) {
    case Accumulator::kDense:
      ++(b_masks ? counts_.dense_by_blocks : counts_.dense);
      return dense_.Form(terms, span, b_masks, stage);
    case Accumulator::kRank:
      ++counts_.rank;
      return rank_.Form(terms, span, stage);
    case Accumulator::kSorting:
      ++counts_.sorted;
      return sorting_.Form(terms, stage);
    case Accumulator::kHash:
      ++counts_.hash;
      return hash_.Form(terms, span, stage);
  }
}

template <typename S>
void RowFormer<S>::AddTo(RowTally& tally) const {
  tally["copy"] += counts_.copied;
  tally["sorted with its neighbours"] += counts_.short_sorted;
  tally["dense"] += counts_.dense;
  if (!kIsComplex<S>) tally["dense, by blocks"] += counts_.dense_by_blocks;
  tally["rank"] += counts_.rank;
  tally["sorted"] += counts_.sorted;
  tally["hash"] += counts_.hash;
  tally["slice of a huge row"] += counts_.slices;
}

template class RowFormer<float>;
template class RowFormer<double>;
template class RowFormer<Complex<float>>;
template class RowFormer<Complex<double>>;

}  // namespace tf_csr_ops::cpu
