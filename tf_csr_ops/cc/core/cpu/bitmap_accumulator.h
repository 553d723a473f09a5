#pragma once

#include <cstdint>
#include <utility>

#include "tf_csr_ops/cc/core/cpu/column_bitmap.h"
#include "tf_csr_ops/cc/core/cpu/scratch.h"

namespace tf_csr_ops::cpu {

// Two ways to sum a row whose columns are marked in a ColumnBitmap.
template <typename T>
class BitmapAccumulator {
 public:
  explicit BitmapAccumulator(const Allocator& allocator)
      : bitmap_(allocator), sums_(allocator), indices_(allocator) {}

  // Sums into an array over the whole span: the least work per product.
  template <typename Row>
  [[gnu::noinline]] void FillByColumn(const Row& row, const RowSummary& summary,
                                      const RowOutput<T> out) {
    const ColumnBitmap::Marks marks = bitmap_.Mark(row, summary);
    const uint32_t origin = marks.first_word * kWordBits;
    Sum<T>* sums = sums_.Reserve(marks.word_count * kWordBits);
    row.ForEachProduct([=](uint32_t col, Sum<T> product) { sums[col - origin] += product; });

    uint32_t* offsets = indices_.Reserve(out.size + ColumnBitmap::kBitsPerStep);
    for (uint32_t i = 0, count = 0; i < marks.occupied_count; ++i) {
      const uint32_t w = marks.occupied[i];
      count +=
          ColumnBitmap::ListBits(std::exchange(marks.words[w], 0), w * kWordBits, offsets + count);
    }
    for (int32_t i = 0; i < out.size; ++i) {
      const uint32_t offset = offsets[i];
      out.cols[i] = origin + offset;
      out.values[i] = T(std::exchange(sums[offset], {}));
    }
  }

  // Sums at each column's place in the row, which is the number of marks before it: the least work
  // per entry, and scratch of only two bits per column of the span.
  template <typename Row>
  [[gnu::noinline]] void FillByRank(const Row& row, const RowSummary& summary,
                                    const RowOutput<T> out) {
    const ColumnBitmap::Marks marks = bitmap_.Mark(row, summary);
    uint32_t* ranks = indices_.Reserve(marks.word_count);
    for (uint32_t i = 0, count = 0; i < marks.occupied_count; ++i) {
      const uint32_t w = marks.occupied[i];
      ranks[w] = count;
      count += __builtin_popcountll(marks.words[w]);
    }
    Sum<T>* sums = sums_.Reserve(out.size);
    row.ForEachProduct([=](uint32_t col, Sum<T> product) {
      const uint32_t w = WordOf(col) - marks.first_word;
      const uint32_t rank =
          ranks[w] + __builtin_popcountll(marks.words[w] << (~col % kWordBits)) - 1;
      out.cols[rank] = col;
      sums[rank] += product;
    });
    for (int32_t i = 0; i < out.size; ++i) out.values[i] = T(std::exchange(sums[i], {}));
    for (uint32_t i = 0; i < marks.occupied_count; ++i) marks.words[marks.occupied[i]] = 0;
  }

 private:
  ColumnBitmap bitmap_;
  Scratch<Sum<T>> sums_;  // All zero between rows.
  Scratch<uint32_t> indices_;
};

}  // namespace tf_csr_ops::cpu
