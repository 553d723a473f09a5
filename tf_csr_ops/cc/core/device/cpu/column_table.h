// A hash set of the columns of one row, for rows whose span is too wide for an array.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "tf_csr_ops/cc/core/base/column_hash.h"
#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/device/cpu/scratch.h"

namespace tf_csr_ops::cpu {

// An open-addressing table with linear probing. It holds only the columns: a caller keeps what
// belongs to each in an array of its own, indexed by slot.
class ColumnTable {
 public:
  explicit ColumnTable(const Allocator& allocator) : storage_(allocator) {}

  // Empties the table, sizes it for up to `columns` different columns, and returns its number of
  // slots. It stays at most half full, which keeps the probes short and makes sure that they end.
  int64_t Reset(int64_t columns) {
    TF_CSR_ASSERT(columns > 0 && columns <= int64_t{1} << 31);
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

  // The slot that holds the column, or else the empty slot where it belongs.
  uint64_t Probe(uint32_t col) const {
    uint64_t slot = HashColumn(col) >> shift_;
    while (slots_[slot] != col && slots_[slot] != kEmpty) slot = (slot + 1) & mask_;
    return slot;
  }

  Scratch<uint32_t> storage_;
  uint32_t* slots_ = nullptr;
  uint64_t mask_ = 0;  // The number of slots, which is a power of two, less one.
  int shift_ = 0;      // Leaves as many high bits of a hash as a slot's index has.
};

}  // namespace tf_csr_ops::cpu
