// The accumulator for a result of very few columns, as when B is a sparse vector. An entry of A
// then has so few terms that listing its scaled row would cost more than summing them. So this one
// reads the operands themselves, and needs no loader.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/chunk_buffer.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/row_chunks.h"
#include "tf_csr_ops/cc/core/spgemm/product.h"

namespace tf_csr_ops::cpu {

// It forms all rows of a product that IsNarrow.
template <typename S, typename Semiring>
class NarrowAccumulator {
 public:
  explicit NarrowAccumulator(const Product& product)
      : product_(product), width_(product.b.shape.cols()) {}

  // Appends the run's rows to the buffer, and writes the buffer's size after each to `row_ends`.
  [[gnu::noinline]] void Form(const RowRun run, ChunkBuffer<S>& buffer, int64_t* row_ends) const {
    TF_CSR_ASSERT(width_ <= kMaxNarrowWidth && product_.b_nnz > 0);
    for (int32_t row = 0; row < run.rows; ++row) {
      S sums[kMaxNarrowWidth];
      std::fill_n(sums, kMaxNarrowWidth, Semiring::template Identity<S>());
      const uint32_t stored = width_ == 1 ? SumColumn(run, row, sums[0]) : SumRow(run, row, sums);
      const auto room = buffer.Reserve(width_);
      int size = 0;
      for (int col = 0; col < width_; ++col) {
        room.cols[size] = col;
        room.sums[size] = sums[col];
        size += stored >> col & 1;
      }
      buffer.Append(size);
      row_ends[row] = buffer.size();
    }
  }

 private:
  // B's row pointers are prefetched this many entries of A ahead. From nearer they arrive late, and
  // from further they may be evicted again.
  static constexpr int64_t kAhead = 32;

  // The next two functions reduce a row's terms, and return a bit for each column that got any.

  uint32_t SumRow(const RowRun& run, int32_t row, S* sums) const {
    uint32_t stored = 0;
    for (auto [entry, end] = run.Entries(row, row + 1); entry < end; ++entry) {
      const int32_t ahead = product_.a_cols[std::min(entry + kAhead, product_.a_nnz - 1)];
      __builtin_prefetch(run.b_row_pointers + ahead);
      const int64_t* b_row = run.b_row_pointers + product_.a_cols[entry];
      const S scale = product_.a_values[entry];
      for (int64_t in_b = b_row[0]; in_b < b_row[1]; ++in_b) {
        const int32_t col = product_.b_cols[in_b];
        Semiring::Reduce(sums[col], Semiring::Combine(scale, product_.b_values[in_b]));
        stored |= 1 << col;
      }
    }
    return stored;
  }

  // With one column, the sum can stay in a register. A branch on whether B's row is empty would be
  // unpredictable, so an empty one reads B's first value, and then gives the identity instead.
  uint32_t SumColumn(const RowRun& run, int32_t row, S& sum) const {
    S own = sum;
    uint32_t stored = 0;
    for (auto [entry, end] = run.Entries(row, row + 1); entry < end; ++entry) {
      const int64_t* b_row = run.b_row_pointers + product_.a_cols[entry];
      const int64_t size = b_row[1] - b_row[0];
      // B is canonical, so the size is 0 or 1, and `& -size` gives 0 or the entry.
      const S terms[] = {
          Semiring::template Identity<S>(),
          Semiring::Combine(product_.a_values[entry], product_.b_values[b_row[0] & -size])};
      Semiring::Reduce(own, terms[size]);
      stored |= size;
    }
    sum = own;
    return stored;
  }

  ProductView<S, Semiring> product_;
  int32_t width_;
};

}  // namespace tf_csr_ops::cpu
