#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "tf_csr_ops/cc/core/base/column_hash.h"
#include "tf_csr_ops/cc/core/device/cpu/scratch.h"

namespace tf_csr_ops::cpu {

// The columns of one row in an open-addressing table, whose cost does not depend on the span.
class ColumnTable {
 public:
  explicit ColumnTable(const Allocator& allocator) : storage_(allocator) {}

  // Empties the table, sizes it for up to `columns`, and returns its number of slots.
  int64_t Reset(int64_t columns) {
    const int bits = 64 - __builtin_clzll(2 * columns - 1);
    shift_ = 32 - bits;
    mask_ = (uint64_t{1} << bits) - 1;
    slots_ = storage_.Reserve(mask_ + 1);
    std::fill_n(slots_, mask_ + 1, kEmpty);
    return mask_ + 1;
  }

  // The column's slot, and whether the column is new.
  std::pair<uint32_t, bool> Insert(uint32_t col) const {
    const uint64_t slot = Probe(col);
    return {slot, std::exchange(slots_[slot], col) == kEmpty};
  }

  // The column's slot, and whether the column is there.
  std::pair<uint32_t, bool> Find(uint32_t col) const {
    const uint64_t slot = Probe(col);
    return {slot, slots_[slot] == col};
  }

 private:
  static constexpr uint32_t kEmpty = ~0u;

  uint64_t Probe(uint32_t col) const {
    uint64_t slot = HashColumn(col) >> shift_;
    while (slots_[slot] != col && slots_[slot] != kEmpty) slot = (slot + 1) & mask_;
    return slot;
  }

  Scratch<uint32_t> storage_;
  uint32_t* slots_ = nullptr;
  uint64_t mask_ = 0;
  int shift_ = 0;
};

}  // namespace tf_csr_ops::cpu
