// What one lane keeps in registers while it sums a run of entries, and leaves in scratch for a
// piece.
#pragma once

#include "tf_csr_ops/cc/core/attention/cuda/quads.cuh"
#include "tf_csr_ops/cc/core/attention/passes.h"
#include "tf_csr_ops/cc/core/device/cuda/bursts.cuh"

namespace tf_csr_ops::cuda {

// The lane has a quad of each sum over all entries. Until SumSlots, its scalar sums have only the
// entries of its own slot.
template <typename Pass>
struct LaneSums {
  using S = typename Pass::S;
  // A sum of ones is a scalar, and so is the second sum of a pass that does not use it.
  static constexpr int kFirstSize = Pass::kFirstIsOnes ? 1 : kQuadSize;
  static constexpr int kSecondSize = Pass::kSecondIsOnes || !Pass::kIsGradient ? 1 : kQuadSize;

  // Makes the sums relative to the largest score, now that there is this one in each slot.
  __device__ void RaiseLargest(S score) {
    const S largest = MaxOverSlots(fmax(totals.largest, score));
    const S scale = ExpOfNonPositive(totals.largest - largest);
    totals = {largest, scale * totals.weight, scale * totals.by_share};
    first = Scaled(scale, first);
    second = Scaled(scale, second);
  }

  __device__ void SumSlots() {
    if (!Pass::kIsByColumn) totals.weight = SumOverSlots(totals.weight);
    if (!Pass::kIsByColumn && Pass::kIsGradient) totals.by_share = SumOverSlots(totals.by_share);
    if (Pass::kFirstIsOnes) first.elements[0] = SumOverSlots(first.elements[0]);
    if (Pass::kSecondIsOnes) second.elements[0] = SumOverSlots(second.elements[0]);
  }

  __device__ void Merge(const LaneSums& other) {
    if constexpr (Pass::kIsByColumn) {
      first += other.first;
      second += other.second;
    } else {
      const auto scales = totals.Merge(other.totals);
      first = Combination(scales.own, first, scales.other, other.first);
      second = Combination(scales.own, second, scales.other, other.second);
    }
  }

  Pack<S, kFirstSize> first = {};
  Pack<S, kSecondSize> second = {};
  Totals<S> totals = {};
};

}  // namespace tf_csr_ops::cuda
