// Step 3 of short_rows.cuh: reduces each run of sorted terms that share a column into one sum.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/device/cuda/warp.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/accumulators/column_table.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/short_rows/group.cuh"

namespace tf_csr_ops::cuda::short_rows {

// Bit i of the result is set if the lane's i-th term is the last of its run. So the lanes of a
// group together set one bit for each entry of their row.
__device__ inline unsigned FindRunEnds(Group group, const PerLane<int32_t>& cols) {
  int32_t next = __shfl_down_sync(kAllLanes, cols[0], 1);
  if (group.rank() == group.lanes() - 1) next = kNoColumn;
  unsigned ends = 0;
#pragma unroll
  for (int i = kTermsPerLane - 1; i >= 0; --i) {
    if (cols[i] != next) ends |= 1u << i;
    next = cols[i];
  }
  return ends;
}

// Replaces the last value of each run by the run's sum. The other values are of no further use.
template <typename Semiring, typename S>
__device__ void ReduceRuns(Group group, unsigned run_ends, PerLane<S>& values) {
  // The terms after the lane's last run end belong to a run that goes on in the next lane.
  S open_sum = Semiring::template Identity<S>();
#pragma unroll
  for (int i = 0; i < kTermsPerLane; ++i) {
    Semiring::Reduce(open_sum, values[i]);
    if (run_ends >> i & 1) open_sum = Semiring::template Identity<S>();
  }

  // That run may have begun several lanes back. `heads` marks the lanes in which an open sum starts
  // afresh: those with a run end, and the group's first. `lanes_back` is the distance down to the
  // nearest head, or 0 if this lane is one. A segmented scan adds the open sums of that many lanes.
  // Most runs are short, so it stops as soon as no lane needs a further step.
  const unsigned heads = __ballot_sync(kAllLanes, run_ends != 0) | 1u << group.first_lane();
  const int lanes_back = __clz(heads << (kWarpSize - 1 - Lane()));
#pragma unroll 1
  for (int step = 1; __any_sync(kAllLanes, step <= lanes_back); step *= 2) {
    const S below = ShuffleUp(open_sum, step);
    if (step <= lanes_back) Semiring::Reduce(open_sum, below);
  }

  // Each lane takes over the open sum of the lane before it, and finishes its own runs.
  const S carried = ShuffleUp(open_sum, 1);
  if (group.rank() > 0) Semiring::Reduce(values[0], carried);
#pragma unroll
  for (int i = 1; i < kTermsPerLane; ++i) {
    if (!(run_ends >> (i - 1) & 1)) Semiring::Reduce(values[i], values[i - 1]);
  }
}

}  // namespace tf_csr_ops::cuda::short_rows
