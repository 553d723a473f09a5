#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/device/cpu/scratch.h"

namespace tf_csr_ops::cpu {

// The most terms that a sorted row may have. A network's cost per key grows with their number.
inline constexpr int kMaxSortedTerms = 1024;

// Which terms make up each entry of a run of rows. Both are numbered through the whole run.
struct TermOrder {
  int32_t entries;
  const uint32_t* first_terms;  // Of each entry.
  // A *repeat* is any later term of an entry. Those of one entry are listed in their own order.
  int32_t repeats;
  const uint32_t *repeat_terms, *repeat_entries;
};

// Sorts the terms of short rows by column, whatever the type of their values. It needs AVX2.
class TermSorter {
 public:
  TermSorter(const Allocator& allocator, int32_t width) : width_(width), lists_(allocator) {}

  // Row r has the terms [starts[r], starts[r + 1]), and `cols` may be read kMaxSortedTerms
  // past the last. Writes the entries' columns, and up to a vector more, to `entry_cols`, and
  // `offset` plus the number of entries up to each row's end to `row_ends`.
  TermOrder Sort(const int32_t* cols, const int32_t* starts, int rows, int32_t* entry_cols,
                 int64_t offset, int64_t* row_ends);

 private:
  int32_t width_;
  Scratch<uint32_t> lists_;
};

}  // namespace tf_csr_ops::cpu
