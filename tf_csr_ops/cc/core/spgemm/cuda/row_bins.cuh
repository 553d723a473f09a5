#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/spgemm/cuda/row_plan.cuh"

namespace tf_csr_ops::cuda {

struct TierCounters {
  int32_t listed[kTierCount], taken[kTierCount];
};

// The rows of each tier, for one pass.
struct TierLists {
  // Two tiers share an array, and fill it from opposite ends.
  static constexpr int kArrays = kTierCount / 2;

  __device__ int32_t& at(int tier, int32_t index) const {
    return arrays[tier / 2 * rows + (tier % 2 ? rows - 1 - index : index)];
  }

  // Each thread of the block adds its row, with one global atomic for each tier.
  __device__ void Append(int tier, int32_t row) const {
    __shared__ int32_t starts[kTierCount];
    if (threadIdx.x < kTierCount) starts[threadIdx.x] = 0;
    __syncthreads();
    const unsigned peers = __match_any_sync(kAllLanes, tier);
    const int leader = __ffs(peers) - 1;
    int32_t index = 0;
    if (Lane() == leader && tier != kNoTier) index = atomicAdd(starts + tier, __popc(peers));
    index = ShuffleFrom(index, leader) + __popc(peers & LanesBelow());
    __syncthreads();
    if (threadIdx.x < kTierCount && starts[threadIdx.x] > 0) {
      starts[threadIdx.x] = atomicAdd(counters->listed + threadIdx.x, starts[threadIdx.x]);
    }
    __syncthreads();
    if (tier != kNoTier) at(tier, starts[tier] + index) = row;
    __syncthreads();
  }

  TierCounters* counters;
  int32_t* arrays;  // [kArrays][rows]
  int64_t rows;
  // By row. Only long rows have a profile.
  uint8_t* tiers_for_work;
  RowProfile* profiles;
};

}  // namespace tf_csr_ops::cuda
