// What every accumulator takes as its input. A row of the result is the sum of *scaled rows*: rows
// of B, each with the entry of A that scales it.
//
// Every accumulator starts a sum from the identity, and reduces its terms in the order of A's
// entries. So a result is the same to the last bit whichever accumulator, thread or processor forms
// it.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "tf_csr_ops/cc/core/base/semiring.h"
#include "tf_csr_ops/cc/core/spgemm/product.h"

namespace tf_csr_ops::cpu {

// A row of B, or the part of one that lies in a window. It is never empty.
template <typename S>
struct ScaledRow {
  int64_t begin;  // Its first entry in B.
  int32_t size;
  S scale;  // The value of the entry of A.
};

// The scaled rows of one row of the result, or of several short ones, in the order of A's entries.
template <typename S>
struct ScaledRows {
  const ScaledRow<S>* begin() const { return first; }
  const ScaledRow<S>* end() const { return last; }
  int64_t size() const { return last - first; }

  // The range of their columns. It has a meaning only if there are any scaled rows.
  ColumnRange Span() const {
    int32_t least = kMaxDimension, greatest = 0;
    for (const ScaledRow<S>& b_row : *this) {
      least = std::min(least, b_cols[b_row.begin]);
      greatest = std::max(greatest, b_cols[b_row.begin + b_row.size - 1]);
    }
    return {least, greatest + 1};
  }

  // Calls visit(column, term) on each term.
  template <typename Semiring, typename Visit>
  void ForEachTerm(Visit visit) const {
    for (const ScaledRow<S> b_row : *this) {
      const int32_t* cols = b_cols + b_row.begin;
      const S* values = b_values + b_row.begin;
      for (int64_t i = 0; i < b_row.size; ++i) {
        visit(static_cast<uint32_t>(cols[i]), Semiring::Combine(b_row.scale, values[i]));
      }
    }
  }

  // Calls visit(scale, columns, values) on four entries of a scaled row at a time, and then on each
  // that is left. The columns come in a std::array, so their number is known at compile time.
  template <typename Visit>
  void ForEachFewEntries(Visit visit) const {
    for (const ScaledRow<S> b_row : *this) {
      const auto* cols = reinterpret_cast<const uint32_t*>(b_cols + b_row.begin);
      const S* values = b_values + b_row.begin;
      int64_t i = 0;
      for (; i + 4 <= b_row.size; i += 4) {
        visit(b_row.scale, std::array<uint64_t, 4>{cols[i], cols[i + 1], cols[i + 2], cols[i + 3]},
              values + i);
      }
      for (; i < b_row.size; ++i) visit(b_row.scale, std::array<uint64_t, 1>{cols[i]}, values + i);
    }
  }

  const ScaledRow<S>*first, *last;
  int64_t terms;  // The total of their sizes.
  const int32_t* b_cols;
  const S* b_values;
  int64_t b_nnz;  // Tells how far past a row's end a vector may be read.
};

// Reduces a few terms of one scaled row into `sums`, which is indexed by column. Their columns
// differ, so all the sums are read before any is written, which the processor could not know to be
// safe.
template <typename Semiring, typename S, size_t kSize>
void ReduceDistinct(S scale, const std::array<uint64_t, kSize>& cols, const S* values, S* sums) {
  S updated[kSize];
  for (size_t i = 0; i < kSize; ++i) {
    updated[i] = sums[cols[i]];
    Semiring::Reduce(updated[i], Semiring::Combine(scale, values[i]));
  }
  for (size_t i = 0; i < kSize; ++i) sums[cols[i]] = updated[i];
}

// The sum of the one term Combine(a, b). That is not always the term itself: 0 + -0 is 0. An
// accumulator that begins a sum with its first term uses this, to agree with those that begin with
// the identity.
template <typename Semiring, typename S>
S StartSum(S a, S b) {
  S sum = Semiring::template Identity<S>();
  Semiring::Reduce(sum, Semiring::Combine(a, b));
  return sum;
}

}  // namespace tf_csr_ops::cpu
