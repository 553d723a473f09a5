// Joins the sums of rows that several groups of one block have worked on.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/spmm/cuda/staged_tile.cuh"

namespace tf_csr_ops::cuda {

// The groups of a block take consecutive shares of its entries. These are the sums that a group
// cannot deliver by itself, because its neighbours may have entries of the same rows.
template <typename Sums>
struct LooseEnds {
  Sums head;                 // The sums up to the first destination in its share.
  int32_t head_destination;  // That destination. It is kSumGoesOn if the share has none.
  Sums tail;                 // The sums after the last destination.
};

// Reduces into each group's head the tails of the groups before it, back to the one in which that
// row began. It is a segmented scan: by shuffles within a warp, and then through shared memory.
//
// The whole block must call it, with a barrier between two calls.
template <typename Semiring, typename Sums>
__device__ void JoinLooseEnds(LooseEnds<Sums>& ends, LaneGroups groups) {
  constexpr int kWarps = GatherTuning::kThreads / kWarpSize;
  __shared__ Sums warp_tails[kWarps - 1][kWarpSize];  // No warp needs the last one's.
  __shared__ bool warp_has_head[kWarps - 1];
  const int warp = WarpInBlock(), first_lane = groups.FirstLaneOf(Lane());
  const unsigned with_head = __ballot_sync(kAllLanes, ends.head_destination != kSumGoesOn);

  // The first lane of the group in which the row of this lane's tail began, or else of the warp.
  const int start = groups.FirstLaneOf(31 - __clz((with_head & LanesThrough()) | 1));
#pragma unroll 1
  for (int step = groups.lanes(); step < kWarpSize; step *= 2) {
    const Sums earlier = ShuffleUp(ends.tail, step);
    if (Lane() - step >= start) ReducePack<Semiring>(ends.tail, earlier);
  }
  if (warp < kWarps - 1 && groups.index() == groups.count() - 1) {
    warp_tails[warp][groups.rank()] = ends.tail;
    if (groups.rank() == 0) warp_has_head[warp] = with_head != 0;
  }
  const Sums tail_before = ShuffleUp(ends.tail, groups.lanes() % kWarpSize);
  if (first_lane > 0) ReducePack<Semiring>(ends.head, tail_before);
  __syncthreads();

  if (first_lane != __ffs(with_head) - 1) return;  // Only a warp's first head reaches further back.
#pragma unroll 1
  for (int earlier = warp - 1; earlier >= 0; --earlier) {
    ReducePack<Semiring>(ends.head, warp_tails[earlier][groups.rank()]);
    if (warp_has_head[earlier]) break;
  }
}

}  // namespace tf_csr_ops::cuda
