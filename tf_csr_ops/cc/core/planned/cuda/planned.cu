// Compiles the functions of planned.h for the GPU, and has the two that take only a few lines
// there.
#include "tf_csr_ops/cc/core/device/cuda/entries.cuh"
#include "tf_csr_ops/cc/core/planned/cuda/run_bursts.cuh"
#include "tf_csr_ops/cc/core/planned/instantiate.h"
#include "tf_csr_ops/cc/core/planned/same_pattern.h"

namespace tf_csr_ops {

TF_CSR_INSTANTIATE_PLANNED(cuda::Device);

namespace cuda {
namespace {

__global__ void FlagDifferenceKernel(const PatternsDiffer differ, bool* is_damaged) {
  if (differ.are_shared()) return;
  for (int64_t i = GridThread(); i < differ.count(); i += GridSize()) {
    if (differ(i)) *is_damaged = true;
  }
}

__global__ void FindPlacesKernel(const __grid_constant__ TermSearch search, LaneGroups groups,
                                 uint16_t* places) {
  const int64_t index = GridThread() / groups.lanes();
  if (index >= search.runs.count) return;
  const SizedRun run = search.runs[index];
  const EntryRange candidates = search.CandidatesOf(index);
  for (uint32_t term = groups.rank(); term < run.size; term += groups.lanes()) {
    places[run.first_term + term] =
        search.PlaceOf(candidates, search.b_cols[run.first_in_b + term]);
  }
}

}  // namespace

// A group of lanes takes a run, and each lane searches for one term at a time.
void FindPlaces(const Device& device, const TermSearch& search, uint16_t* places) {
  const LaneGroups groups = GroupsFor(search.runs, /*min_lanes=*/1);
  const int64_t threads = int64_t{search.runs.count} * groups.lanes();
  Launch(device, FindPlacesKernel, {CeilDiv<int64_t>(threads, kBlockSize)}, search, groups, places);
}

// Whether the arrays are shared can differ between replays of a captured op, so the kernel asks.
void CheckSamePattern(const Device& device, const UncheckedCsr& m, const UncheckedCsr& planned) {
  if (!device.capture()) return RejectIfDifferent(device, m, planned);
  const PatternsDiffer differ(m, planned);
  const auto is_damaged = Allocate<bool>(device.allocator(), 1);
  device.Zero(is_damaged.get(), sizeof(bool));
  Launch(device, FlagDifferenceKernel, StridedGrid(device, differ.count()), differ,
         is_damaged.get());
  device.capture()->damage_flags.push_back(is_damaged);
}

}  // namespace cuda
}  // namespace tf_csr_ops
