// Runs one pass, counting or filling, over the rows of all tiers in at most two launches.
//
// A Pass has `view`, `deterministic`, kSumBytes, and Run<Accumulator>(task, row). Teams with no row
// get a negative one.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tf_csr_ops/cc/core/cuda/bitmap_accumulator.cuh"
#include "tf_csr_ops/cc/core/cuda/hash_accumulator.cuh"
#include "tf_csr_ops/cc/core/cuda/launch.cuh"
#include "tf_csr_ops/cc/core/cuda/list_accumulator.cuh"
#include "tf_csr_ops/cc/core/cuda/tiers.cuh"

namespace tf_csr_ops::cuda {

// Gives the block's teams the rows of `tier` from index `first` on.
template <typename Accumulator, typename Pass>
__device__ void RunRows(const Pass& pass, const TierLists& lists, Tier tier, int32_t first,
                        int32_t tier_size, int bytes_per_thread = Tuning::kSharedBytesPerThread) {
  extern __shared__ __align__(16) std::byte shared[];
  constexpr int kSize = Accumulator::Team::kSize;
  const Budget budget(kSize, Pass::kSumBytes, bytes_per_thread);
  const int team = threadIdx.x / kSize;
  const int first_team_of_warp = threadIdx.x / kWarpSize * kWarpSize / kSize;
  if (first_team_of_warp >= tier_size - first) return;
  RowTask task{{}, {}, shared + team * budget.bytes(), budget, pass.deterministic};
  int32_t row = -1;
  if (team < tier_size - first) {
    row = lists.at(tier, first + team);
    task.factors = pass.view.Factors(row);
    if constexpr (kSize > 1) task.profile = lists.profiles[row];
  }
  pass.template Run<Accumulator>(task, row);
}

TF_CSR_HOST_DEVICE constexpr int RowsPerBlock(int tier) {
  if (tier == kThreadList) return kBlockSize;
  if (tier == kOctetHash) return kBlockSize / Tuning::kOctetSize;
  return tier == kWarpBitmap || tier == kWarpHash ? kBlockSize / kWarpSize : 1;
}

TF_CSR_HOST_DEVICE inline int32_t BlocksFor(const TierSizes& sizes, int tier) {
  return CeilDiv<uint32_t>(sizes.rows[tier], RowsPerBlock(tier));
}

// All tiers but the huge share a kernel, so that light rows fill the gaps that heavy ones leave.
template <typename Pass>
__global__ void __launch_bounds__(kBlockSize, Tuning::kBlocksPerMultiprocessor)
    RegularRowsKernel(const __grid_constant__ Pass pass, const TierLists lists) {
  using Block = Team<kBlockSize>;
  using Warp = Team<kWarpSize>;
  int tier = kBlockBitmap;
  for (int64_t block = blockIdx.x;; block += gridDim.x) {
    for (; block >= BlocksFor(*lists.sizes, tier); ++tier) {
      if (tier == kThreadList) return;
      block -= BlocksFor(*lists.sizes, tier);
    }
    const int32_t first = block * RowsPerBlock(tier), size = lists.sizes->rows[tier];
    switch (tier) {
      case kBlockBitmap:
        RunRows<BitmapAccumulator<Block>>(pass, lists, kBlockBitmap, first, size);
        break;
      case kBlockHash:
        RunRows<HashAccumulator<Block>>(pass, lists, kBlockHash, first, size);
        break;
      case kWarpBitmap:
        RunRows<BitmapAccumulator<Warp>>(pass, lists, kWarpBitmap, first, size);
        break;
      case kWarpHash:
        RunRows<HashAccumulator<Warp>>(pass, lists, kWarpHash, first, size);
        break;
      case kOctetHash:
        RunRows<HashAccumulator<Team<Tuning::kOctetSize>>>(pass, lists, kOctetHash, first, size);
        break;
      default:
        RunRows<ListAccumulator>(pass, lists, kThreadList, first, size);
    }
    // From the warp tiers on, each warp keeps to its own memory and need not wait for the others.
    if (tier < kWarpBitmap) __syncthreads();
    __syncwarp();
  }
}

// Huge rows differ widely in cost, so each block takes the next one when it is free.
template <typename Pass>
__global__ void __launch_bounds__(Tuning::kHugeSize, 1)
    HugeRowsKernel(const __grid_constant__ Pass pass, const TierLists lists, int bytes_per_thread) {
  using Huge = Team<Tuning::kHugeSize>;
  __shared__ int32_t next;
  const int32_t bitmap_rows = lists.sizes->rows[kHugeBitmap];
  const int32_t hash_rows = lists.sizes->rows[kHugeHash];
  for (int32_t index = blockIdx.x; index < bitmap_rows + hash_rows; index = next) {
    if (index < bitmap_rows) {
      RunRows<BitmapAccumulator<Huge>>(pass, lists, kHugeBitmap, index, bitmap_rows,
                                       bytes_per_thread);
    } else {
      RunRows<HashAccumulator<Huge>>(pass, lists, kHugeHash, index - bitmap_rows, hash_rows,
                                     bytes_per_thread);
    }
    if (threadIdx.x == 0) next = gridDim.x + atomicAdd(&lists.sizes->huge_rows_taken, 1);
    __syncthreads();
  }
}

// `sizes` is the host's copy of the tiers' sizes, or null if it has not waited for them.
template <typename Pass>
void RunPass(const Device& device, const Pass& pass, const TierLists& lists,
             const TierSizes* sizes) {
  // Several waves of blocks, so that those that drew light rows make room for others.
  constexpr int kWaves = 8;
  int64_t huge_rows = lists.stride, regular_blocks = lists.stride;
  if (sizes) {
    huge_rows = sizes->rows[kHugeBitmap] + sizes->rows[kHugeHash];
    regular_blocks = 0;
    for (int tier = kBlockBitmap; tier < kTierCount; ++tier)
      regular_blocks += BlocksFor(*sizes, tier);
  }
  const int64_t multiprocessors = device.multiprocessors();
  const int huge_bytes = HugeBytesPerThread(device);
  Launch(device, HugeRowsKernel<Pass>,
         {std::min(huge_rows, multiprocessors), Tuning::kHugeSize, huge_bytes * Tuning::kHugeSize},
         pass, lists, huge_bytes);
  Launch(device, RegularRowsKernel<Pass>,
         {std::min(regular_blocks, multiprocessors * Tuning::kBlocksPerMultiprocessor * kWaves),
          kBlockSize, kBlockSize * Tuning::kSharedBytesPerThread},
         pass, lists);
}

}  // namespace tf_csr_ops::cuda
