// Dividing a plan's runs between threads, and reading ahead in them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "tf_csr_ops/cc/core/device/cpu/device.h"
#include "tf_csr_ops/cc/core/planned/runs.h"

namespace tf_csr_ops::cpu {

// The work of all tiles before `tile`, for Device::TaskCount.
inline int64_t WorkBefore(const RunList& runs, uint32_t tile) {
  // A term takes about a third of a unit, and so does writing an entry. A run mostly ends with a
  // mispredicted branch.
  constexpr int64_t kTermsPerUnit = 3, kUnitsPerRun = 2;
  const uint32_t run = std::min(runs.tile_pointers[tile], runs.count);
  const int64_t terms = std::min(runs.runs[run].first_term, runs.terms);
  return (terms + int64_t{tile} * kPlanTileSize) / kTermsPerUnit + kUnitsPerRun * run;
}

inline int64_t WorkOf(const RunList& runs) { return WorkBefore(runs, runs.tiles); }

// Cuts the tiles into `parts` ranges of about equal work. Returns the first tile of each, and then
// their number. The result ascends even if the plan is damaged.
inline std::vector<uint32_t> CutTiles(const RunList& runs, int64_t parts) {
  std::vector<uint32_t> starts{0};
  for (int64_t part = 1; part < parts; ++part) {
    const int64_t work = PartStart(WorkOf(runs), part, parts);
    starts.push_back(PartitionPoint(starts.back(), runs.tiles,
                                    [&](uint32_t tile) { return WorkBefore(runs, tile) < work; }));
  }
  starts.push_back(runs.tiles);
  return starts;
}

[[noreturn, gnu::cold]] inline void RejectDamagedPlan() {
  Reject("the plan is damaged: one of its positions lies outside its array");
}

// The position in B at which a run a little after this one starts. It may be anywhere, so it is
// worth a prefetch.
inline uint32_t InBAhead(const RunList& runs, int64_t run) {
  // From nearer a row of B arrives late. On Zen 5 cores, 8 and 16 were alike.
  constexpr int64_t kRunsAhead = 12;
  return runs.runs[std::min<int64_t>(run + kRunsAhead, runs.count)].first_in_b;
}

// The element may lie outside the array, which does a prefetch no harm.
template <typename T>
void Prefetch(const T* array, int64_t element) {
  __builtin_prefetch(
      reinterpret_cast<T*>(reinterpret_cast<uintptr_t>(array) + element * sizeof(T)));
}

}  // namespace tf_csr_ops::cpu
