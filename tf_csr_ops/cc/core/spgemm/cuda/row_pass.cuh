// Runs one pass, counting or filling, over the rows of all tiers in one launch.
//
// A block starts as one team, on the heaviest tier. When a team finds its tier empty it splits in
// two, down to single warps, which then take the short rows. So light rows fill the gaps that heavy
// ones leave, and a row has shared memory in proportion to its threads.
//
// A Pass has `view`, `deterministic`, kSumBytes, RunLong(task, row) and RunShort(rows, row).
#pragma once

#include <cstddef>
#include <cstdint>

#include "tf_csr_ops/cc/core/device/cuda/launch.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/row_bins.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/row_task.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/short_rows.cuh"

namespace tf_csr_ops::cuda {

// Deals out the tasks of each tier. Its shared memory belongs to the block.
class TaskDealer {
 public:
  // Synchronises the block.
  __device__ void Start(const TierCounters& counters) {
    if (const int tier = threadIdx.x; tier < kTierCount) {
      const uint32_t rows = rows_[tier] = counters.listed[tier];
      const uint32_t tasks = tier < kFirstTeamTier ? CeilDiv(rows, 32u >> tier) : rows;
      log_runs_[tier] = min(CeilLog2(tasks / gridDim.x / kMinRunsPerBlock), kMaxLogRun);
      taken_[tier] = 0;
    }
    __syncthreads();
  }

  __device__ uint32_t rows(int tier) const { return rows_[tier]; }

  // Heavy rows differ widely in cost, so any team of the grid takes the next.
  __device__ uint32_t NextInGrid(const Team& team, int32_t* taken) {
    uint32_t& ticket = tickets_[team.first_warp()];
    if (team.rank() == 0) ticket = atomicAdd(taken, 1);
    team.Sync();
    const uint32_t next = ticket;
    team.Sync();
    return next;
  }

  // The many light tasks go to the blocks in turn, in runs, whose rows then share an L1 cache.
  __device__ uint32_t NextInBlock(int tier) {
    const uint32_t ticket = ShuffleFrom(Lane() == 0 ? atomicAdd(taken_ + tier, 1) : 0, 0);
    const int log_run = log_runs_[tier];
    const uint32_t run = ticket >> log_run;
    return ((run * gridDim.x + blockIdx.x) << log_run) + (ticket - (run << log_run));
  }

 private:
  static constexpr int kMaxLogRun = 5, kMinRunsPerBlock = 8;

  uint32_t rows_[kTierCount], taken_[kTierCount], tickets_[kMaxWarpsPerBlock];
  int log_runs_[kTierCount];
};

template <typename Pass>
__global__ void __launch_bounds__(kMaxWarpsPerBlock* kWarpSize, 1)
    RowsKernel(const __grid_constant__ Pass pass, const TierLists lists, int bytes_per_warp) {
  extern __shared__ __align__(16) std::byte shared[];
  __shared__ TaskDealer dealer;
  dealer.Start(*lists.counters);

  for (int tier = TierOfTeam(blockDim.x / kWarpSize); tier >= kFirstTeamTier; --tier) {
    const Team team(1 << (tier - kFirstTeamTier));
    while (dealer.rows(tier) > 0) {
      const uint32_t index = team.warps() > 1
                                 ? dealer.NextInGrid(team, lists.counters->taken + tier)
                                 : dealer.NextInBlock(tier);
      if (index >= dealer.rows(tier)) break;
      const int32_t row = lists.at(tier, index);
      pass.RunLong({pass.view.Factors(row), lists.profiles[row], team,
                    shared + team.first_warp() * bytes_per_warp,
                    TeamMemory(team.warps(), bytes_per_warp, Pass::kSumBytes), pass.deterministic},
                   row);
    }
  }

  std::byte* warp_memory = shared + WarpInBlock() * bytes_per_warp;
  for (int tier = kFirstTeamTier - 1; tier >= 0; --tier) {
    while (dealer.rows(tier) > 0) {
      const uint32_t first = dealer.NextInBlock(tier) * (kWarpSize >> tier);
      if (first >= dealer.rows(tier)) break;
      // Spare groups repeat the last row, to the same bits.
      const int32_t row = lists.at(tier, min(first + (Lane() >> tier), dealer.rows(tier) - 1));
      pass.RunShort(ShortRows(tier, pass.view.Factors(row), warp_memory, bytes_per_warp), row);
    }
  }
}

template <typename Pass>
void RunPass(const Device& device, const Pass& pass, const TierLists& lists) {
  const BlockLayout layout(device, Pass::kSumBytes);
  Launch(device, RowsKernel<Pass>,
         {std::min<int64_t>(lists.rows, device.multiprocessors()), layout.warps * kWarpSize,
          layout.warps * layout.bytes_per_warp},
         pass, lists, layout.bytes_per_warp);
}

}  // namespace tf_csr_ops::cuda
