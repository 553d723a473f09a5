// An index of one row of Z by a hash table, for the rows that dense_index.h does not serve.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/device/cpu/column_table.h"
#include "tf_csr_ops/cc/core/device/cpu/scratch.h"

namespace tf_csr_ops::cpu {

// Finds a column's *place*, its position within the row, in constant time whatever the row's span.
class HashIndex {
 public:
  explicit HashIndex(const Allocator& allocator) : table_(allocator), places_(allocator) {}

  // Takes a canonical row that is not empty, and gives a function from a column to its place in the
  // row, or to `size` if it is absent. The function is valid until the next call of Load.
  auto Load(const int32_t* cols, uint32_t size) {
    TF_CSR_ASSERT(size > 0);
    uint32_t* places = places_.Reserve(table_.Reset(size));
    for (uint32_t place = 0; place < size; ++place) {
      places[table_.Insert(cols[place]).first] = place;
    }
    return [&table = table_, places, size](uint32_t col) {
      const auto [slot, present] = table.Find(col);
      return present ? places[slot] : size;
    };
  }

 private:
  ColumnTable table_;
  Scratch<uint32_t> places_;  // For each slot of the table, the place of the column in it.
};

}  // namespace tf_csr_ops::cpu
