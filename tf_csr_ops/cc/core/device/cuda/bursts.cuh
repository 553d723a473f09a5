// How a group of lanes shares a *burst*: four consecutive entries, whose loads all start together.
//
// Every lane reads a part of the data of all four. But the scalar work on an entry need not be
// repeated by every lane. So each lane does it only for the entry in its *slot* of the burst, and
// these functions move numbers between the two arrangements. A group has at least a lane for each
// slot. The whole warp must call them.
#pragma once

#include "tf_csr_ops/cc/core/device/cuda/packs.cuh"

namespace tf_csr_ops::cuda {

inline constexpr int kBurstSize = 4;

// One element for each entry of a burst.
template <typename T>
using PerEntry = T[kBurstSize];

__device__ inline int Slot() { return Lane() % kBurstSize; }

// Gives each lane the values of all slots.
template <typename T>
__device__ void GatherSlots(T of_own_slot, PerEntry<T>& all) {
#pragma unroll
  for (int i = 0; i < kBurstSize; ++i) all[i] = __shfl_sync(kAllLanes, of_own_slot, i, kBurstSize);
}

template <typename S>
__device__ S SumOverSlots(S value) {
  return GroupReduce(value, kBurstSize, [](S a, S b) { return a + b; });
}

template <typename S>
__device__ S MaxOverSlots(S value) {
  return GroupReduce(value, kBurstSize, [](S a, S b) { return fmax(a, b); });
}

// Each lane of a group has a part of a sum for each entry. This gives it the whole sum for its own
// slot. In each of the first two steps a lane hands half of its parts to another, so it takes three
// shuffles where four separate sums would take eight. The order of additions is the same for all
// slots.
template <typename S>
__device__ S SumForOwnSlot(const PerEntry<S>& parts, LaneGroups groups) {
  static_assert(kBurstSize == 4);
  const auto keep_one = [](S lower, S upper, int step) {
    const bool is_upper = Lane() & step;
    S kept = is_upper ? upper : lower;
    return kept += ShuffleXor(is_upper ? lower : upper, step);
  };
  S sum = keep_one(keep_one(parts[0], parts[1], 1), keep_one(parts[2], parts[3], 1), 2);
#pragma unroll
  for (int step = kBurstSize; step < kWarpSize; step *= 2) {
    if (step < groups.lanes()) sum += ShuffleXor(sum, step);
  }
  return sum;
}

}  // namespace tf_csr_ops::cuda
