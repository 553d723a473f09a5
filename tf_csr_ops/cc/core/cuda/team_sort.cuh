// A bitonic sort of the columns of one row. Keys stay in registers; they move by shuffles within a
// warp, and through shared memory only between warps.
#pragma once

#include <climits>

#include "tf_csr_ops/cc/core/cuda/team.cuh"

namespace tf_csr_ops::cuda {

inline constexpr int kMaxSortKeysPerThread = 8;

template <typename Team, int kKeys>
class BitonicSort {
 public:
  __device__ static void Sort(int* shared, int count) {
    Keys keys;
#pragma unroll
    for (int i = 0; i < kKeys; ++i) {
      const int index = i * Team::kSize + Team::rank();
      keys[i] = index < count ? shared[index] : INT_MAX;
    }
    Team::Sync();
    // Each merge first compares mirrored positions, so that all runs ascend.
#pragma unroll
    for (int run = 2; run <= kKeys; run *= 2) {
      OrderInThread(keys, run - 1);
      FinishInThread(keys, run / 4);
    }
#pragma unroll 1
    for (int threads = 2; threads <= Team::kSize; threads *= 2) {
      OrderAcrossThreads<true>(keys, threads / 2, shared);
#pragma unroll 1
      for (int distance = threads / 4; distance > 0; distance /= 2) {
        OrderAcrossThreads<false>(keys, distance, shared);
      }
      FinishInThread(keys, kKeys / 2);
    }
    reinterpret_cast<Keys*>(shared)[Team::rank()] = keys;
    Team::Sync();
  }

 private:
  struct alignas(kKeys < 4 ? 8 : 16) Keys {
    int keys[kKeys];

    __device__ int& operator[](int i) { return keys[i]; }
  };

  __device__ static void OrderInThread(Keys& keys, int flip) {
#pragma unroll
    for (int i = 0; i < kKeys; ++i) {
      if (i > (i ^ flip)) continue;
      const int low = min(keys[i], keys[i ^ flip]), high = max(keys[i], keys[i ^ flip]);
      keys[i] = low;
      keys[i ^ flip] = high;
    }
  }

  __device__ static void FinishInThread(Keys& keys, int first_distance) {
#pragma unroll
    for (int distance = kKeys / 2; distance > 0; distance /= 2) {
      if (distance <= first_distance) OrderInThread(keys, distance);
    }
  }

  template <bool kMirrored>
  __device__ static void OrderAcrossThreads(Keys& keys, int distance, int* shared) {
    const int flip = kMirrored ? 2 * distance - 1 : distance;
    Keys theirs;
    if (Team::kIsBlock && distance >= kWarpSize) {
#pragma unroll
      for (int i = 0; i < kKeys; ++i) shared[i * Team::kSize + Team::rank()] = keys[i];
      Team::Sync();
#pragma unroll
      for (int i = 0; i < kKeys; ++i) theirs[i] = shared[i * Team::kSize + (Team::rank() ^ flip)];
      Team::Sync();
    } else {
#pragma unroll
      for (int i = 0; i < kKeys; ++i) theirs[i] = __shfl_xor_sync(kAllLanes, keys[i], flip);
    }
    const bool keeps_high = Team::rank() & distance;
#pragma unroll
    for (int i = 0; i < kKeys; ++i) {
      const int other = theirs[kMirrored ? kKeys - 1 - i : i];
      keys[i] = keeps_high ? max(keys[i], other) : min(keys[i], other);
    }
  }
};

// `shared` has room for kMaxSortKeysPerThread keys a thread, and the team has just synchronised.
template <typename Team>
__device__ void SortKeys(int* shared, int count) {
  if (Team::Any(count > 4 * Team::kSize)) {
    BitonicSort<Team, kMaxSortKeysPerThread>::Sort(shared, count);
  } else if (Team::Any(count > 2 * Team::kSize)) {
    BitonicSort<Team, 4>::Sort(shared, count);
  } else {
    BitonicSort<Team, 2>::Sort(shared, count);
  }
}

}  // namespace tf_csr_ops::cuda
