// A hash set of columns in shared memory, for the hash accumulator and for counting short rows.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/column_hash.h"
#include "tf_csr_ops/cc/core/device/cuda/team.cuh"

namespace tf_csr_ops::cuda {

// Stands for an empty slot, and for the column of a lane that has no term.
inline constexpr int32_t kNoColumn = -1;

// Holds the columns of one row, by open addressing. It must never be full.
class ColumnTable {
 public:
  // A warp probes for as long as its unluckiest lane, so a table should be kept this empty if there
  // is room. An emptier one would take longer to clear and to list.
  static constexpr int kSlotsPerEntry = 4;

  // `slots` is rounded up to a power of two. The caller fills them with kNoColumn.
  __device__ ColumnTable(int32_t* keys, int slots) : keys_(keys) { shift_ = __clz(slots - 1); }

  __device__ int slots() const { return 1 << (32 - shift_); }
  // The memory after the table.
  __device__ void* end() const { return keys_ + slots(); }

  // Finds or claims a slot for each column other than kNoColumn, and returns how many this lane
  // claimed. The whole warp must call it, but its lanes may have different tables.
  template <int kCount>
  __device__ int Insert(const int32_t (&cols)[kCount], int (&slots)[kCount]) const {
    int32_t found[kCount];
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      slots[i] = Home(cols[i]);
      found[i] = cols[i] == kNoColumn ? kNoColumn : atomicCAS(keys_ + slots[i], kNoColumn, cols[i]);
    }
    int claimed = 0;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      // The lanes leave the loop together. If they left a loop on an atomic one by one, the
      // compiler would take it for a spin lock, and compile the whole kernel for warps that have
      // diverged.
      const auto collides = [&] { return found[i] != kNoColumn && found[i] != cols[i]; };
      while (__any_sync(kAllLanes, collides())) {
        if (collides()) {
          slots[i] = Next(slots[i], cols[i]);
          found[i] = atomicCAS(keys_ + slots[i], kNoColumn, cols[i]);
        }
      }
      claimed += found[i] != cols[i];
    }
    return claimed;
  }

  // Returns the slot of a column that is in the table.
  __device__ int Find(int32_t col) const {
    int slot = Home(col);
    while (keys_[slot] != col) slot = Next(slot, col);
    return slot;
  }

  // The whole team calls it. Writes the columns in no particular order, and returns their number.
  __device__ int List(const Team& team, int32_t* cols) const {
    int mine = 0;
    ForEachOwnColumn(team, [&](int32_t) { ++mine; });
    const ScanResult scan = team.Scan(mine);
    cols += scan.before;
    ForEachOwnColumn(team, [&](int32_t col) { *cols++ = col; });
    team.Sync();
    return scan.total;
  }

 private:
  // Double hashing. The first slot comes from a single multiplication, which places the consecutive
  // columns of a mesh or a block with fewer collisions than HashColumn would. On an H100 that is
  // worth up to 7% of a product. Columns at an unlucky spacing share a few first slots, but each
  // goes on by a stride of its own. The stride is odd, so it reaches every slot.
  __device__ int Home(int32_t col) const { return col * kGoldenRatio >> shift_; }
  __device__ int Next(int slot, int32_t col) const {
    return (slot + (HashColumn(col) >> shift_ | 1)) & (slots() - 1);
  }

  template <typename Visit>
  __device__ void ForEachOwnColumn(const Team& team, Visit visit) const {
#pragma unroll 1
    for (int i = team.rank(); i < slots() / 4; i += team.size()) {
      const int4 keys = reinterpret_cast<const int4*>(keys_)[i];
      if (keys.x != kNoColumn) visit(keys.x);
      if (keys.y != kNoColumn) visit(keys.y);
      if (keys.z != kNoColumn) visit(keys.z);
      if (keys.w != kNoColumn) visit(keys.w);
    }
  }

  int32_t* keys_;
  int shift_;  // A 32-bit hash, shifted right by this much, is a slot.
};

}  // namespace tf_csr_ops::cuda
