// The accumulator for rows with scattered columns. It marks the columns in a bitmap over the span.
// A column's *rank*, which is the number of marks before it, is then its place in the sorted row,
// so each term is reduced straight into the output. That touches far less memory than an array of
// sums over the span would.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/device/cpu/avx2.h"
#include "tf_csr_ops/cc/core/device/cpu/scratch.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/accumulators/expansion.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/chunk_buffer.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/scaled_rows.h"

namespace tf_csr_ops::cpu {

// It needs AVX2.
template <typename S, typename Semiring>
class RankAccumulator {
 public:
  explicit RankAccumulator(const Allocator& allocator)
      : words_(allocator), ranks_(allocator), cols_(allocator), terms_(allocator) {}

  TF_CSR_AVX2 [[gnu::noinline]] void Form(const ScaledRows<S>& b_rows, ColumnRange span,
                                          ChunkBuffer<S>& buffer) {
    const int64_t count = b_rows.terms;
    int32_t* cols = cols_.Reserve(count + avx2::kLanes);
    S* terms = terms_.Reserve(count + avx2::kLanes);
    Expand<Semiring>(b_rows, cols, terms);

    // Mark the columns.
    const int64_t first = WordOf(span.begin), word_count = WordOf(span.end - 1) + 1 - first;
    uint64_t* words = words_.Reserve(word_count) - first;
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) words[WordOf(cols[i])] |= uint64_t{1} << BitOf(cols[i]);

    // Count the marks before each word.
    uint32_t* ranks = ranks_.Reserve(word_count) - first;
    uint32_t size = 0;
#pragma GCC unroll 4
    for (int64_t w = first; w < first + word_count; ++w) {
      ranks[w] = size;
      size += __builtin_popcountll(words[w]);
    }

    TF_CSR_ASSERT(size <= count);  // Or else an earlier row has left marks behind.

    // Reduce each term at the rank of its column.
    const auto room = buffer.Reserve(size);
    std::fill_n(room.sums, size, Semiring::template Identity<S>());
#pragma GCC unroll 2
    for (int64_t i = 0; i < count; ++i) {
      const uint32_t col = cols[i];
      const uint64_t before = words[WordOf(col)] & ((uint64_t{1} << BitOf(col)) - 1);
      const uint32_t rank = ranks[WordOf(col)] + __builtin_popcountll(before);
      room.cols[rank] = col;
      Semiring::Reduce(room.sums[rank], terms[i]);
    }
    std::fill_n(words + first, word_count, 0);
    buffer.Append(size);
  }

 private:
  static uint32_t WordOf(uint32_t col) { return col / 64; }
  static uint32_t BitOf(uint32_t col) { return col % 64; }

  Scratch<uint64_t> words_;  // The bitmap. It is all zero between rows.
  Scratch<uint32_t> ranks_;  // The rank of each word's first column.
  Scratch<int32_t> cols_;
  Scratch<S> terms_;
};

}  // namespace tf_csr_ops::cpu
