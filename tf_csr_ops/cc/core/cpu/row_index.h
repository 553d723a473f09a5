// Finding the place of a column in one row of a matrix, in constant time.
#pragma once

#include <cstdint>
#include <limits>

#include "tf_csr_ops/cc/core/cpu/column_table.h"
#include "tf_csr_ops/cc/core/cpu/scratch.h"

namespace tf_csr_ops::cpu {

// Load(cols, size) takes a canonical row that is not empty, and gives a function from a column to
// its place in the row, or to `size` or more if it is absent.

// A table over the row's span. Places are stored above a base that rises from row to row, which
// outdates the previous row's without clearing them.
class SpanIndex {
 public:
  explicit SpanIndex(const Allocator& allocator) : storage_(allocator) {}

  auto Load(const int32_t* cols, uint32_t size) {
    const uint32_t origin = cols[0], span = cols[size - 1] - origin + 1;
    if (next_base_ > std::numeric_limits<uint32_t>::max() - size) {
      storage_.Clear();
      next_base_ = 1;
    }
    uint32_t* table = storage_.Reserve(span);
    const uint32_t base = next_base_;
    next_base_ += size;
    for (uint32_t place = 0; place < size; ++place) table[cols[place] - origin] = base + place;
    return [=](uint32_t col) { return col - origin < span ? table[col - origin] - base : size; };
  }

 private:
  Scratch<uint32_t> storage_;
  uint32_t next_base_ = 1;
};

// For a row whose span is too wide for a table.
class HashIndex {
 public:
  explicit HashIndex(const Allocator& allocator) : table_(allocator), places_(allocator) {}

  auto Load(const int32_t* cols, uint32_t size) {
    uint32_t* places = places_.Reserve(table_.Reset(size));
    for (uint32_t place = 0; place < size; ++place)
      places[table_.Insert(cols[place]).first] = place;
    return [&table = table_, places, size](uint32_t col) {
      const auto [slot, present] = table.Find(col);
      return present ? places[slot] : size;
    };
  }

 private:
  ColumnTable table_;
  Scratch<uint32_t> places_;
};

}  // namespace tf_csr_ops::cpu
