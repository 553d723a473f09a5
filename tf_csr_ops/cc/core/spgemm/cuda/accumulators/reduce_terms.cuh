// Reduces the terms of a long row into sums, for any accumulator. The accumulator says where each
// term's sum is, and this file keeps threads from updating one sum at the same time.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tf_csr_ops/cc/core/base/scalar.h"
#include "tf_csr_ops/cc/core/device/cuda/atomic_add.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/row_walk.cuh"

namespace tf_csr_ops::cuda {

// The deterministic way. The warps that share the sums take turns, and within a warp so do the
// lanes that have the same column.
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

// A lane that has no term works on this, which is cheaper than a branch around each atomic. It is
// no template, so that a kernel has only one such array.
__device__ inline void* SpareSum() {
  __shared__ unsigned long long spare[kWarpSize];
  return spare + Lane();
}

// The quick way. Shared memory has no atomic addition of floating-point numbers, and a loop of
// compare-and-swap would wait for each term in turn. So a lane takes the sum out, leaving the
// identity, and swaps it back in with its term added. If another thread has put something there in
// the meantime, the lane gets that back, and adds it in the next round.
template <typename Reduction, typename S>
__device__ void ReduceByExchange(TermBurst<S> burst, S* const (&sums)[kStepsPerBurst]) {
  using Bits = std::conditional_t<sizeof(S) == 8, unsigned long long, unsigned>;
  const Bits identity = BitCast<Bits>(Reduction::template Identity<S>());
  Bits* targets[kStepsPerBurst];
#pragma unroll
  for (int i = 0; i < kStepsPerBurst; ++i) {
    targets[i] = static_cast<Bits*>(burst.cols[i] != kNoColumn ? sums[i] : SpareSum());
  }
  const auto put_back = [&](int i, Bits taken, S term) {
    Reduction::Reduce(term, BitCast<S>(taken));
    return atomicExch(targets[i], BitCast<Bits>(term));
  };
  Bits held[kStepsPerBurst];
#pragma unroll
  for (int i = 0; i < kStepsPerBurst; ++i) held[i] = atomicExch(targets[i], identity);
#pragma unroll
  for (int i = 0; i < kStepsPerBurst; ++i) held[i] = put_back(i, held[i], burst.terms[i]);
  const auto is_left = [&](int i) { return held[i] != identity && burst.cols[i] != kNoColumn; };
  bool any_is_left = false;
#pragma unroll
  for (int i = 0; i < kStepsPerBurst; ++i) any_is_left |= is_left(i);
  if (!__any_sync(kAllLanes, any_is_left)) return;
#pragma unroll
  for (int i = 0; i < kStepsPerBurst; ++i) {
    while (__any_sync(kAllLanes, is_left(i))) {
      if (is_left(i)) held[i] = put_back(i, atomicExch(targets[i], identity), BitCast<S>(held[i]));
    }
  }
}

// Walks the terms, and calls locate(burst, sums) on each burst to learn the address of each term's
// sum, in shared memory. `sharers` are the warps that update the same sums: the whole team, or this
// warp alone. Reduction is the semiring, or another type with its Identity and Reduce.
template <typename Reduction, typename View, typename Locate>
__device__ void ReduceTerms(RowWalk<View>& walk, const Team& sharers, bool deterministic,
                            Locate locate) {
  using S = Sum<typename View::Value>;
  const auto reduce = [&](TermBurst<S> burst) {
    S* sums[kStepsPerBurst];
    locate(burst, sums);
    // A lone warp needs no atomics if the columns of each step are distinct.
    if (burst.distinct && sharers.warps() == 1) {
#pragma unroll
      for (int i = 0; i < kStepsPerBurst; ++i) {
        if (burst.cols[i] != kNoColumn) Reduction::Reduce(*sums[i], burst.terms[i]);
        __syncwarp();
      }
    } else if (deterministic) {
      ReduceInFixedOrder<Reduction>(sharers, burst, sums);
    } else if constexpr (sizeof(S) <= 8) {
      ReduceByExchange<Reduction>(burst, sums);
    } else {
#pragma unroll
      for (int i = 0; i < kStepsPerBurst; ++i) {
        if (burst.cols[i] != kNoColumn) AtomicAdd(sums[i], burst.terms[i]);
      }
    }
  };
  // A warp that has no burst must still arrive at the barriers of ReduceInFixedOrder.
  const auto skip_turns = [&] {
    if (!deterministic) return;
#pragma unroll 1
    for (int warp = 0; warp < sharers.warps(); ++warp) sharers.Sync();
  };
  walk.template ForEachBurst<true>(reduce, skip_turns);
}

}  // namespace tf_csr_ops::cuda
