// The sums of device/cuda/warp.cuh, with a semiring's reduction in the place of addition.
#pragma once

#include "tf_csr_ops/cc/core/device/cuda/warp.cuh"

namespace tf_csr_ops::cuda {

// A sum whose += is the semiring's reduction.
template <typename Semiring, typename S>
struct ReducedBy {
  __device__ void operator+=(ReducedBy other) { Semiring::Reduce(sum, other.sum); }

  S sum;
};

// Reduces the terms of this lane and of those below it in its segment, as SegmentedScan adds them.
template <typename Semiring, typename S>
__device__ S ReduceSegment(S term, unsigned heads) {
  return SegmentedScan(ReducedBy<Semiring, S>{term}, heads).sum;
}

}  // namespace tf_csr_ops::cuda
