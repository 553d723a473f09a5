// RowsKernel: the one launch in which a phase, symbolic or numeric, goes over the rows of all bins.
//
// Each multiprocessor runs one block. It starts as a single team, on the bin of the heaviest rows.
// When a team finds its bin empty it splits in two, and both halves go on to the next bin. Single
// warps are left in the end, and they take the short rows (short_rows.cuh). So light rows fill the
// gaps that heavy ones leave, and a row has shared memory in proportion to its threads.
//
// Its parameter Pass, SymbolicPass or NumericPass, says what is done with each row. It has:
//
//   view                  the product, as a ProductPattern or a ProductView
//   deterministic         whether terms must be reduced in a fixed order
//   kSumBytes             the size of one sum, or 0 if there are no values
//   RunLong(task, row)    called by a whole team, on one long row
//   RunShort(rows, row)   called by a whole warp, each group of lanes on a short row of its own
#pragma once

#include <cstddef>
#include <cstdint>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/device/cuda/launch.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/row_bins.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/row_task.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/short_rows.cuh"

namespace tf_csr_ops::cuda {

// Hands out the tasks of each bin, by number. A task is one long row, or as many short rows as a
// warp has groups. Each block has one dealer, in shared memory.
class TaskDealer {
 public:
  // All threads of the block must call it.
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

  // For teams of several warps. Their rows differ widely in cost, so whichever team of the grid is
  // free takes the next one, from a counter in global memory.
  __device__ uint32_t NextInGrid(const Team& team, int32_t* taken) {
    uint32_t& ticket = tickets_[team.first_warp()];
    if (team.rank() == 0) ticket = atomicAdd(taken, 1);
    team.Sync();
    const uint32_t next = ticket;
    team.Sync();
    return next;
  }

  // For single warps. Their tasks are many and light, so each block has a fixed share and needs
  // only a counter in shared memory. The blocks take turns at runs of consecutive tasks, because
  // neighbouring rows tend to read the same rows of B, which then stay in the L1 cache.
  __device__ uint32_t NextInBlock(int bin) {
    const uint32_t ticket = ShuffleFrom(Lane() == 0 ? atomicAdd(taken_ + bin, 1) : 0, 0);
    const int log_run = log_runs_[bin];
    const uint32_t run = ticket >> log_run;
    return ((run * gridDim.x + blockIdx.x) << log_run) + (ticket - (run << log_run));
  }

 private:
  // A run has up to 2^kMaxLogRun tasks, but fewer if a block would get under kMinRunsPerBlock runs.
  // Longer runs make more use of the cache, and shorter ones share the work more evenly.
  static constexpr int kMaxLogRun = 5, kMinRunsPerBlock = 8;

  uint32_t rows_[kBinCount];             // A copy of BinCounters::listed.
  uint32_t taken_[kBinCount];            // How often this block's warps have asked for a task.
  uint32_t tickets_[kMaxWarpsPerBlock];  // Where a team's first thread tells the others the task.
  int log_runs_[kBinCount];              // A run has 2^log_runs_[bin] tasks.
};

template <typename Pass>
__global__ void __launch_bounds__(kMaxWarpsPerBlock* kWarpSize, 1)
    RowsKernel(const __grid_constant__ Pass pass, const RowBins bins, int bytes_per_warp) {
  extern __shared__ __align__(16) std::byte shared[];
  __shared__ TaskDealer dealer;
  dealer.Start(*bins.counters);

  // The long rows. Each turn of this loop halves the team.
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

  // The short rows. In bin b each row has a group of 2^b lanes, so a warp takes 32 >> b at a time.
  std::byte* warp_memory = shared + WarpInBlock() * bytes_per_warp;
  for (int bin = kFirstTeamBin - 1; bin >= 0; --bin) {
    while (dealer.rows(bin) > 0) {
      const uint32_t first = dealer.NextInBlock(bin) * (kWarpSize >> bin);
      if (first >= dealer.rows(bin)) break;
      // If the bin runs out of rows, the groups that are left over form its last row too. They
      // write the same bits to the same places, and the kernel needs no case for an idle group.
      const int32_t row = bins.at(bin, min(first + (Lane() >> bin), dealer.rows(bin) - 1));
      pass.RunShort(ShortRows(bin, pass.view.Factors(row), warp_memory, bytes_per_warp), row);
    }
  }
}

template <typename Pass>
void RunPass(const Device& device, const Pass& pass, const RowBins& bins,
             const BlockLayout& layout) {
  Launch(device, RowsKernel<Pass>,
         {std::min<int64_t>(bins.rows, device.multiprocessors()), layout.warps * kWarpSize,
          layout.warps * layout.bytes_per_warp},
         pass, bins, layout.bytes_per_warp);
}

}  // namespace tf_csr_ops::cuda
