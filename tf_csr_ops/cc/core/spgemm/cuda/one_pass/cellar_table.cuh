// A small hash set of columns in shared memory, in which a search nearly always ends by its second
// slot.
//
// A warp searches for as long as its unluckiest lane. In a ColumnTable that is a quarter full, some
// lane needs a third or a fourth slot in most steps. Here a column whose first slot is taken goes
// to the *cellar*: further slots that only such columns use, and that are therefore nearly all
// free.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/column_hash.h"
#include "tf_csr_ops/cc/core/device/cuda/team.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/accumulators/column_table.cuh"

namespace tf_csr_ops::cuda {

// The table of one warp, whose lanes make each call together, except for Find. kHomes is a power of
// two, and the table must hold fewer columns than that.
template <int kHomes>
class CellarTable {
 public:
  static constexpr int kCellarSlots = kHomes / 4, kSlots = kHomes + kCellarSlots;

  // The table is empty once the warp has synchronised.
  __device__ void Clear() { Team(1).Fill(keys_, kSlots, kNoColumn); }

  // As ColumnTable::Insert.
  template <int kCount>
  __device__ int Insert(const int32_t (&cols)[kCount], int (&slots)[kCount]) {
    int32_t found[kCount];
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      slots[i] = Home(cols[i]);
      found[i] = cols[i] == kNoColumn ? kNoColumn : Claim(slots[i], cols[i]);
    }
    const auto collides = [&](int i) { return found[i] != kNoColumn && found[i] != cols[i]; };
    const auto any_collides = [&] {
      bool own = false;
#pragma unroll
      for (int i = 0; i < kCount; ++i) own |= collides(i);
      return __any_sync(kAllLanes, own);
    };
    if (any_collides()) {
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        if (collides(i)) found[i] = Claim(slots[i] = InCellar(cols[i]), cols[i]);
      }
      while (any_collides()) {
#pragma unroll
        for (int i = 0; i < kCount; ++i) {
          if (collides(i)) found[i] = Claim(slots[i] = Next(slots[i], cols[i]), cols[i]);
        }
      }
    }
    int claimed = 0;
#pragma unroll
    for (int i = 0; i < kCount; ++i) claimed += found[i] != cols[i];
    return claimed;
  }

  // Returns the slot of a column that is in the table.
  __device__ int Find(int32_t col) const {
    int slot = Home(col);
    if (keys_[slot] == col) return slot;
    for (slot = InCellar(col); keys_[slot] != col;) slot = Next(slot, col);
    return slot;
  }

  // Writes the columns in no particular order.
  __device__ void List(int32_t* cols) const {
    constexpr int kPerLane = kSlots / kWarpSize;
    alignas(16) int32_t own[kPerLane];
#pragma unroll
    for (int i = 0; i < kPerLane / 4; ++i) {
      reinterpret_cast<int4*>(own)[i] =
          reinterpret_cast<const int4*>(keys_)[i * kWarpSize + Lane()];
    }
    int count = 0;
#pragma unroll
    for (const int32_t col : own) count += col != kNoColumn;
    cols += WarpScan(count) - count;
#pragma unroll
    for (const int32_t col : own) {
      if (col != kNoColumn) *cols++ = col;
    }
    __syncwarp();
  }

 private:
  static_assert(kSlots % (4 * kWarpSize) == 0, "List reads four slots for each lane at a time.");

  __device__ int32_t Claim(int slot, int32_t col) {
    return atomicCAS(keys_ + slot, kNoColumn, col);
  }

  // Each of these scales a 32-bit hash to a range of slots. After the cellar, a search goes on
  // among the homes by an odd stride, which reaches them all.
  __device__ static int Home(int32_t col) { return __umulhi(col * kGoldenRatio, kHomes); }
  __device__ static int InCellar(int32_t col) {
    return kHomes + __umulhi(HashColumn(col), kCellarSlots);
  }
  __device__ static int Next(int slot, int32_t col) {
    return (slot + (__umulhi(HashColumn(col), kHomes) | 1)) % kHomes;
  }

  alignas(16) int32_t keys_[kSlots];
};

}  // namespace tf_csr_ops::cuda
