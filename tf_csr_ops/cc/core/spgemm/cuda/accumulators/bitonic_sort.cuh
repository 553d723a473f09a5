// A bitonic sorting network on keys that stay in registers. Keys move by shuffles within a warp,
// and through shared memory only between warps.
#pragma once

#include <climits>
#include <cstdint>

#include "tf_csr_ops/cc/core/device/cuda/team.cuh"

namespace tf_csr_ops::cuda {

// For a team's sort. More would let a team hold a larger row in a hash table, but would take more
// registers, and more of the shared memory that the table needs.
inline constexpr int kMaxSortKeysPerThread = 8;

// Each thread brings kKeys keys, a power of two. Afterwards the first thread holds the lowest kKeys
// in ascending order, the second thread the next, and so on.
template <typename Key, int kKeys>
class BitonicSort {
 public:
  using Keys = Key[kKeys];

  // Sorts each group of `lanes` lanes on its own.
  __device__ static void InGroups(Keys& keys, int lanes) { Sort(keys, lanes, Shuffle); }

  // Sorts across a warp without loops, which is faster but takes more code.
  __device__ static void InWarp(Keys& keys) {
    Sort</*kUnroll=*/kWarpSize>(keys, kWarpSize, Shuffle);
  }

  // Sorts across a whole team. `shared` must have room for all of its keys.
  __device__ static void InTeam(Keys& keys, const Team& team, Key* shared) {
    Sort(keys, team.size(), [&](const Keys& mine, int flip, Keys& theirs) {
      if (flip < kWarpSize) return Shuffle(mine, flip, theirs);
#pragma unroll
      for (int i = 0; i < kKeys; ++i) shared[i * team.size() + team.rank()] = mine[i];
      team.Sync();
#pragma unroll
      for (int i = 0; i < kKeys; ++i) theirs[i] = shared[i * team.size() + (team.rank() ^ flip)];
      team.Sync();
    });
  }

 private:
  // Merges sorted runs into runs of twice the length, first within each thread and then across
  // threads. A merge starts by comparing mirrored positions, so that no run has to be descending.
  // exchange(mine, flip, theirs) fetches the keys of the thread whose number is this one's ^ flip.
  template <int kUnroll = 1, typename Exchange>
  __device__ static void Sort(Keys& keys, int threads, Exchange exchange) {
#pragma unroll
    for (int run = 2; run <= kKeys; run *= 2) {
      OrderInThread(keys, run - 1);
      FinishInThread(keys, run / 4);
    }
#pragma unroll kUnroll
    for (int half = 1; half < threads; half *= 2) {
      OrderAcrossThreads<true>(keys, half, exchange);
#pragma unroll kUnroll
      for (int distance = half / 2; distance > 0; distance /= 2) {
        OrderAcrossThreads<false>(keys, distance, exchange);
      }
      FinishInThread(keys, kKeys / 2);
    }
  }

  __device__ static void Shuffle(const Keys& mine, int flip, Keys& theirs) {
#pragma unroll
    for (int i = 0; i < kKeys; ++i) theirs[i] = ShuffleXor(mine[i], flip);
  }

  // Puts each pair of keys i and i ^ flip in order.
  __device__ static void OrderInThread(Keys& keys, int flip) {
#pragma unroll
    for (int i = 0; i < kKeys; ++i) {
      if (i > (i ^ flip)) continue;
      const Key low = min(keys[i], keys[i ^ flip]), high = max(keys[i], keys[i ^ flip]);
      keys[i] = low;
      keys[i ^ flip] = high;
    }
  }

  // The last rounds of a merge, which compare keys of the same thread.
  __device__ static void FinishInThread(Keys& keys, int first_distance) {
#pragma unroll
    for (int distance = kKeys / 2; distance > 0; distance /= 2) {
      if (distance <= first_distance) OrderInThread(keys, distance);
    }
  }

  // Compares each key with one of another thread. The lower thread keeps the lower key.
  template <bool kMirrored, typename Exchange>
  __device__ static void OrderAcrossThreads(Keys& keys, int distance, Exchange exchange) {
    Keys theirs;
    exchange(keys, kMirrored ? 2 * distance - 1 : distance, theirs);
    const bool keeps_high = threadIdx.x & distance;
#pragma unroll
    for (int i = 0; i < kKeys; ++i) {
      const Key other = theirs[kMirrored ? kKeys - 1 - i : i];
      if ((other < keys[i]) != keeps_high) keys[i] = other;
    }
  }
};

// Sorts `count` columns in shared memory, where there must be room for kKeys for each thread.
template <int kKeys, bool kOnOneWarp = false>
__device__ void SortColumns(const Team& team, int32_t* cols, int count) {
  struct alignas(16) Run {
    int32_t keys[kKeys];
  } run = reinterpret_cast<Run*>(cols)[team.rank()];
#pragma unroll
  for (int i = 0; i < kKeys; ++i) {
    if (team.rank() * kKeys + i >= count) run.keys[i] = INT_MAX;
  }
  team.Sync();
  if constexpr (kOnOneWarp) {
    BitonicSort<int32_t, kKeys>::InWarp(run.keys);
  } else {
    BitonicSort<int32_t, kKeys>::InTeam(run.keys, team, cols);
  }
  reinterpret_cast<Run*>(cols)[team.rank()] = run;
  team.Sync();
}

}  // namespace tf_csr_ops::cuda
