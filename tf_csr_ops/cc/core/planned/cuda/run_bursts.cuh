// How a group of lanes goes through runs. Each lane loads and checks one run. The group then takes
// those runs in bursts, with a lane for each term, and starts the loads of a whole burst together.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tf_csr_ops/cc/core/device/cuda/bursts.cuh"
#include "tf_csr_ops/cc/core/planned/runs.h"

namespace tf_csr_ops::cuda {

// A group gets a lane for at least two of every three terms of an average run. On an H200, runs of
// 24 terms took up to a fifth less time with 16 lanes than with 32.
inline LaneGroups GroupsFor(const RunList& runs, int min_lanes) {
  return {static_cast<int32_t>(runs.terms / std::max(runs.count, 1u) * 2 / 3), min_lanes,
          kWarpSize};
}

// The run with this index, if that is below `end`. Otherwise, or if it is damaged, it has no terms.
__device__ inline SizedRun CheckedRun(const RunList& runs, uint32_t index, uint32_t end) {
  if (index >= end) return {};
  const SizedRun run = runs[index];
  return runs.IsInBounds(run) ? run : SizedRun{};
}

// The runs of kCount consecutive lanes, as all lanes of their group see them.
template <int kCount>
struct RunBurst {
  __device__ RunBurst(const SizedRun& own, int first_lane) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      first_in_b[i] = ShuffleFrom(own.first_in_b, first_lane + i);
      first_term[i] = ShuffleFrom(own.first_term, first_lane + i);
      size[i] = ShuffleFrom(own.size, first_lane + i);
      longest = max(longest, size[i]);
    }
  }

  // The place of term number `term` of each run. A run that is too short has a dropped one.
  __device__ void LoadPlaces(const RunList& runs, uint32_t term, uint32_t (&places)[kCount]) const {
    const uint16_t* from = Formed(runs.places + term);
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      places[i] = term < size[i] ? from[first_term[i]] : kDroppedTerm;
    }
  }

  template <typename T>
  __device__ void LoadFactors(const T* b, uint32_t term, T (&factors)[kCount]) const {
    const T* from = Formed(b + term);
#pragma unroll
    for (int i = 0; i < kCount; ++i) factors[i] = term < size[i] ? from[first_in_b[i]] : T{};
  }

  uint32_t first_in_b[kCount], first_term[kCount], size[kCount];
  uint32_t longest = 0;
};

}  // namespace tf_csr_ops::cuda
