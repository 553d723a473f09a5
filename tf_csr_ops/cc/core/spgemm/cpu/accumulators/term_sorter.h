// The part of the sorting accumulator that looks only at columns. It is compiled once, whatever the
// values' type and the semiring.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/device/cpu/scratch.h"

namespace tf_csr_ops::cpu {

// The most terms that a sorted row may have. A network's cost for each key grows with their number,
// and so does its code. A lower limit sends more rows to the hash table.
inline constexpr int kMaxSortedTerms = 1024;

// Which terms make up each entry of some consecutive rows. Terms and entries are both numbered on
// from one row to the next.
struct TermOrder {
  int32_t entries;
  const uint32_t* first_terms;  // The first term of each entry.
  // A *duplicate* is any later term of an entry. Those of one entry keep their original order.
  int32_t duplicates;
  const uint32_t *duplicate_terms, *duplicate_entries;  // The term and the entry of each.
};

// Sorts the terms of short rows by column. It needs AVX2.
class TermSorter {
 public:
  TermSorter(const Allocator& allocator, int32_t width) : width_(width), lists_(allocator) {}

  // Row r has the terms [starts[r], starts[r + 1]), whose columns are in `cols`. That array may be
  // read up to kMaxSortedTerms past the last term. The entries' columns go to `entry_cols`, which
  // needs a vector of room to spare. row_ends[r] gets `offset` plus the entries up to the end of
  // row r.
  TermOrder Sort(const int32_t* cols, const int32_t* starts, int rows, int32_t* entry_cols,
                 int64_t offset, int64_t* row_ends);

 private:
  int32_t width_;            // The result's number of columns.
  Scratch<uint32_t> lists_;  // Holds the three arrays of the last TermOrder.
};

}  // namespace tf_csr_ops::cpu
