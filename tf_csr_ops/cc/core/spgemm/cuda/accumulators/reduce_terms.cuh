// Adding a row's terms into sums.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/scalar.h"
#include "tf_csr_ops/cc/core/device/cuda/atomic_add.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/row_walk.cuh"

namespace tf_csr_ops::cuda {

// The warps that share the sums take turns, and so do lanes that add to the same one.
template <typename Reduction, typename S>
__device__ void ReduceInFixedOrder(const Team& sharers, const TermBurst<S>& burst,
                                   S* const (&sums)[kStepsPerBurst]) {
  int turns[kStepsPerBurst], last_turns[kStepsPerBurst];
#pragma unroll
  for (int i = 0; i < kStepsPerBurst; ++i) {
    const int32_t col = burst.cols[i];
    turns[i] = burst.distinct ? 0 : __popc(__match_any_sync(kAllLanes, col) & LanesBelow());
    if (col == kNoColumn) turns[i] = -1;
    last_turns[i] = WarpMax(turns[i]);
  }
#pragma unroll 1
  for (int warp = 0; warp < sharers.warps(); ++warp) {
    if (warp == sharers.warp()) {
#pragma unroll
      for (int i = 0; i < kStepsPerBurst; ++i) {
#pragma unroll 1
        for (int turn = 0; turn <= last_turns[i]; ++turn) {
          if (turn == turns[i]) Reduction::Reduce(*sums[i], burst.terms[i]);
          __syncwarp();
        }
      }
    }
    sharers.Sync();
  }
}

// Calls locate(burst, sums) to learn where each product goes, and adds it there. `sharers` are the
// warps that add to the same sums: the whole team, or this one alone.
template <typename Reduction, typename View, typename Locate>
__device__ void ReduceTerms(RowWalk<View>& walk, const Team& sharers, bool deterministic,
                            Locate locate) {
  using S = Sum<typename View::Value>;
  const auto reduce = [&](TermBurst<S> burst) {
    S* sums[kStepsPerBurst];
    locate(burst, sums);
    if (burst.distinct && sharers.warps() == 1) {
#pragma unroll
      for (int i = 0; i < kStepsPerBurst; ++i) {
        if (burst.cols[i] != kNoColumn) Reduction::Reduce(*sums[i], burst.terms[i]);
        __syncwarp();
      }
    } else if (deterministic) {
      ReduceInFixedOrder<Reduction>(sharers, burst, sums);
    } else {
#pragma unroll
      for (int i = 0; i < kStepsPerBurst; ++i) {
        if (burst.cols[i] != kNoColumn) AtomicReduce<Reduction>(sums[i], burst.terms[i]);
      }
    }
  };
  const auto skip_turns = [&] {
    if (!deterministic) return;
#pragma unroll 1
    for (int warp = 0; warp < sharers.warps(); ++warp) sharers.Sync();
  };
  walk.template ForEachBurst<true>(reduce, skip_turns);
}

}  // namespace tf_csr_ops::cuda
