// The accumulator for rows with so few terms that the branches of any data structure would
// dominate. It writes out the terms of several rows, sorts each row's by column, and reduces those
// of equal columns. Only the sort knows where a row ends, so the other loops are long and
// predictable.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/device/cpu/avx2.h"
#include "tf_csr_ops/cc/core/device/cpu/scratch.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/accumulators/expansion.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/accumulators/term_sorter.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/chunk_buffer.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/scaled_rows.h"

namespace tf_csr_ops::cpu {

// It needs AVX2. A row may have up to kMaxSortedTerms terms.
template <typename S, typename Semiring>
class SortingAccumulator {
 public:
  SortingAccumulator(const Allocator& allocator, int32_t width)
      : sorter_(allocator, width), cols_(allocator), terms_(allocator) {}

  // Appends consecutive rows to the buffer. Row r has the terms [starts[r], starts[r + 1]) of
  // `b_rows`. Writes the buffer's size after each row to `row_ends`.
  TF_CSR_AVX2 [[gnu::noinline]] void Form(const ScaledRows<S>& b_rows, const int32_t* starts,
                                          int rows, ChunkBuffer<S>& buffer, int64_t* row_ends) {
    int32_t* cols = cols_.Reserve(b_rows.terms + kMaxSortedTerms);
    S* terms = terms_.Reserve(b_rows.terms + avx2::kLanes);
    Expand<Semiring>(b_rows, cols, terms);

    const auto [entry_cols, sums] = buffer.Reserve(b_rows.terms);
    const TermOrder order = sorter_.Sort(cols, starts, rows, entry_cols, buffer.size(), row_ends);
    TF_CSR_ASSERT(order.entries + order.duplicates == b_rows.terms);
    // Each entry's sum starts as its first term, and then takes in any others.
    Gather(terms, order.first_terms, order.entries, sums);
    for (int32_t i = 0; i < order.duplicates; ++i) {
      Semiring::Reduce(sums[order.duplicate_entries[i]], terms[order.duplicate_terms[i]]);
    }
    buffer.Append(order.entries);
  }

  // Appends a single row.
  void Form(const ScaledRows<S>& row, ChunkBuffer<S>& buffer) {
    const int32_t starts[] = {0, static_cast<int32_t>(row.terms)};
    int64_t row_end;
    Form(row, starts, 1, buffer, &row_end);
  }

 private:
  TF_CSR_AVX2 static void Gather(const S* __restrict from, const uint32_t* __restrict places,
                                 int32_t count, S* __restrict to) {
#pragma GCC unroll 4
    for (int32_t i = 0; i < count; ++i) to[i] = from[places[i]];
  }

  TermSorter sorter_;
  Scratch<int32_t> cols_;
  Scratch<S> terms_;
};

}  // namespace tf_csr_ops::cpu
