// Runs one pass, counting or filling, over the rows of all bins in one launch.
//
// A block starts as one team, on the heaviest bin. When a team finds its bin empty it splits in
// two, down to single warps, which then take the short rows. So light rows fill the gaps that heavy
// ones leave, and a row has shared memory in proportion to its threads.
//
// A Pass has `view`, `deterministic`, kSumBytes, RunLong(task, row) and RunShort(rows, row).
#pragma once

#include <cstddef>
#include <cstdint>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/device/cuda/launch.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/row_bins.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/row_task.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/short_rows.cuh"

namespace tf_csr_ops::cuda {

// Deals out the tasks of each bin. Its shared memory belongs to the block.
class TaskDealer {
 public:
  // Synchronises the block.
  __device__ void Start(const BinCounters& counters) {
    if (const int bin = threadIdx.x; bin < kBinCount) {
      const uint32_t rows = rows_[bin] = counters.listed[bin];
      // A row whose team is larger than the block would never be taken.
      TF_CSR_ASSERT(rows == 0 || bin <= BinOfTeam(blockDim.x / kWarpSize));
      const uint32_t tasks = bin < kFirstTeamBin ? CeilDiv(rows, 32u >> bin) : rows;
      log_runs_[bin] = min(CeilLog2(tasks / gridDim.x / kMinRunsPerBlock), kMaxLogRun);
      taken_[bin] = 0;
    }
    __syncthreads();
  }

  __device__ uint32_t rows(int bin) const { return rows_[bin]; }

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
  __device__ uint32_t NextInBlock(int bin) {
    const uint32_t ticket = ShuffleFrom(Lane() == 0 ? atomicAdd(taken_ + bin, 1) : 0, 0);
    const int log_run = log_runs_[bin];
    const uint32_t run = ticket >> log_run;
    return ((run * gridDim.x + blockIdx.x) << log_run) + (ticket - (run << log_run));
  }

 private:
  static constexpr int kMaxLogRun = 5, kMinRunsPerBlock = 8;

  uint32_t rows_[kBinCount], taken_[kBinCount], tickets_[kMaxWarpsPerBlock];
  int log_runs_[kBinCount];
};

template <typename Pass>
__global__ void __launch_bounds__(kMaxWarpsPerBlock* kWarpSize, 1)
    RowsKernel(const __grid_constant__ Pass pass, const RowBins bins, int bytes_per_warp) {
  extern __shared__ __align__(16) std::byte shared[];
  __shared__ TaskDealer dealer;
  dealer.Start(*bins.counters);

  for (int bin = BinOfTeam(blockDim.x / kWarpSize); bin >= kFirstTeamBin; --bin) {
    const Team team(1 << (bin - kFirstTeamBin));
    while (dealer.rows(bin) > 0) {
      const uint32_t index = team.warps() > 1 ? dealer.NextInGrid(team, bins.counters->taken + bin)
                                              : dealer.NextInBlock(bin);
      if (index >= dealer.rows(bin)) break;
      const int32_t row = bins.at(bin, index);
      pass.RunLong({pass.view.Factors(row), bins.profiles[row], team,
                    shared + team.first_warp() * bytes_per_warp,
                    TeamMemory(team.warps(), bytes_per_warp, Pass::kSumBytes), pass.deterministic},
                   row);
    }
  }

  std::byte* warp_memory = shared + WarpInBlock() * bytes_per_warp;
  for (int bin = kFirstTeamBin - 1; bin >= 0; --bin) {
    while (dealer.rows(bin) > 0) {
      const uint32_t first = dealer.NextInBlock(bin) * (kWarpSize >> bin);
      if (first >= dealer.rows(bin)) break;
      // Spare groups repeat the last row, to the same bits.
      const int32_t row = bins.at(bin, min(first + (Lane() >> bin), dealer.rows(bin) - 1));
      pass.RunShort(ShortRows(bin, pass.view.Factors(row), warp_memory, bytes_per_warp), row);
    }
  }
}

template <typename Pass>
void RunPass(const Device& device, const Pass& pass, const RowBins& bins) {
  const BlockLayout layout(device, Pass::kSumBytes);
  Launch(device, RowsKernel<Pass>,
         {std::min<int64_t>(bins.rows, device.multiprocessors()), layout.warps * kWarpSize,
          layout.warps * layout.bytes_per_warp},
         pass, bins, layout.bytes_per_warp);
}

}  // namespace tf_csr_ops::cuda
