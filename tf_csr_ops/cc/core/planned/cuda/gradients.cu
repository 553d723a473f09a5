// The gradients of a planned product on the GPU. A thread stands for a run, whatever tile that is
// in, and its group goes through their runs together. Runs of any tile may add to the same value of
// the gradient, so they use atomics: one for each run by A, and one for each term by B.
#include <cstdint>

#include "tf_csr_ops/cc/core/device/cuda/atomic_add.cuh"
#include "tf_csr_ops/cc/core/device/cuda/launch.cuh"
#include "tf_csr_ops/cc/core/planned/cuda/run_bursts.cuh"

namespace tf_csr_ops::cuda {
namespace {

// A larger block holds its registers until its longest run is done.
constexpr int kThreads = 128;
// Fewer lanes would idle less on short runs, but split their atomics. On an H200, runs of five
// terms took a tenth longer with four lanes.
constexpr int kMinLanes = 8;

template <typename T>
struct GradientJob {
  // Calls visit(i, term, incoming) on each of the lane's terms in the burst's i-th run, with the
  // gradient by the term's entry. Before each round of visits it calls load_more(term), whose loads
  // then overlap with its own. The whole warp must call it.
  template <typename LoadMore, typename Visit>
  __device__ void ForEachTerm(const RunBurst<kBurstSize>& burst, const SizedRun& own,
                              int first_lane, LoadMore load_more, Visit visit) const {
    PerEntry<uint32_t> first_entries;
#pragma unroll
    for (int i = 0; i < kBurstSize; ++i) {
      first_entries[i] = ShuffleFrom(own.tile * kPlanTileSize, first_lane + i);
    }
#pragma unroll 1
    for (uint32_t term = groups.rank(); term < burst.longest; term += groups.lanes()) {
      PerEntry<uint32_t> places;
      burst.LoadPlaces(runs, term, places);
      load_more(term);
      PerEntry<bool> is_kept;
      PerEntry<T> by_entries;
#pragma unroll
      for (int i = 0; i < kBurstSize; ++i) {
        is_kept[i] = places[i] < kPlanTileSize && first_entries[i] + places[i] < runs.entries;
        by_entries[i] = is_kept[i] ? incoming[first_entries[i] + places[i]] : T{};
      }
#pragma unroll
      for (int i = 0; i < kBurstSize; ++i) {
        if (is_kept[i]) visit(i, term, by_entries[i]);
      }
    }
  }

  RunList runs;
  LaneGroups groups;
  const T* other;     // The values of the operand that the gradient is not by.
  const T* incoming;  // The gradient by the product.
  T* gradient;
};

template <typename T>
__global__ void __launch_bounds__(kThreads) ByAKernel(const __grid_constant__ GradientJob<T> job) {
  const SizedRun own = CheckedRun(job.runs, GridThread(), job.runs.count);
  T own_dot{};
#pragma unroll 1
  for (int first = 0; first < job.groups.lanes(); first += kBurstSize) {
    const int first_lane = job.groups.FirstLaneOf(Lane()) + first;
    const RunBurst<kBurstSize> burst(own, first_lane);
    PerEntry<T> factors, dots = {};
    job.ForEachTerm(
        burst, own, first_lane, [&](uint32_t term) { burst.LoadFactors(job.other, term, factors); },
        [&](int i, uint32_t, T by_entry) { dots[i] += factors[i] * by_entry; });
    const T dot = SumForOwnSlot(dots, job.groups);
    if (Lane() == first_lane + Slot()) own_dot = dot;
  }
  if (own.size > 0) AtomicAdd(job.gradient + own.in_a, own_dot);
}

template <typename T>
__global__ void __launch_bounds__(kThreads) ByBKernel(const __grid_constant__ GradientJob<T> job) {
  const SizedRun own = CheckedRun(job.runs, GridThread(), job.runs.count);
  const T own_scale = own.size > 0 ? job.other[own.in_a] : T{};
#pragma unroll 1
  for (int first = 0; first < job.groups.lanes(); first += kBurstSize) {
    const int first_lane = job.groups.FirstLaneOf(Lane()) + first;
    const RunBurst<kBurstSize> burst(own, first_lane);
    PerEntry<T> scales;
#pragma unroll
    for (int i = 0; i < kBurstSize; ++i) scales[i] = ShuffleFrom(own_scale, first_lane + i);
    job.ForEachTerm(
        burst, own, first_lane, [](uint32_t) {},
        [&](int i, uint32_t term, T by_entry) {
          AtomicAdd(job.gradient + (burst.first_in_b[i] + term), scales[i] * by_entry);
        });
  }
}

}  // namespace

void AddRunGradients(const Device& device, const RunList& runs, const PlannedSum& sum) {
  VisitPlannedDType(sum.dtype, [&](auto zero) {
    using T = decltype(zero);
    const GradientJob<T> job{runs, GroupsFor(runs, kMinLanes), static_cast<const T*>(sum.x),
                             static_cast<const T*>(sum.y), static_cast<T*>(sum.result)};
    Launch(device, sum.target == PlannedSum::kA ? ByAKernel<T> : ByBKernel<T>,
           {CeilDiv<int64_t>(runs.count, kThreads), kThreads}, job);
  });
}

}  // namespace tf_csr_ops::cuda
