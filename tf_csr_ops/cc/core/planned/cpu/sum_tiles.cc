// The planned product on the CPU. One thread sums a whole tile, in the order of its runs.
#include <algorithm>
#include <cstdint>
#include <vector>

#include "tf_csr_ops/cc/core/planned/cpu/run_ranges.h"

namespace tf_csr_ops::cpu {
namespace {

template <typename T>
void SumTileRange(const RunList runs, uint32_t begin, uint32_t end, const T* a, const T* b,
                  T* product) {
  // The upper half takes dropped terms. With it, masking a place's bits keeps any place in bounds.
  constexpr int kSums = 2 * kPlanTileSize;
  alignas(64) T sums[kSums] = {};
  for (uint32_t tile = begin; tile < end; ++tile) {
    ForEachRunOf(runs, tile, b, [&](const SizedRun& run) {
      const T scale = a[run.in_a];
      const T* factors = b + run.first_in_b;
      const uint16_t* places = runs.places + run.first_term;
      for (size_t i = 0; i < run.size; ++i) sums[places[i] % kSums] += scale * factors[i];
    });
    std::copy_n(sums, runs.SizeOfTile(tile), product + int64_t{tile} * kPlanTileSize);
    std::fill_n(sums, kPlanTileSize, T{});
  }
}

}  // namespace

void SumTiles(const Device& device, const RunList& runs, const PlannedSum& sum) {
  const int64_t tasks = device.TaskCount(WorkOf(runs));
  const std::vector<uint32_t> starts = CutTiles(runs, tasks);
  VisitPlannedDType(sum.dtype, [&](auto zero) {
    using T = decltype(zero);
    PreferHugePages(sum.result, runs.entries * sizeof(T));
    device.RunTasks(tasks, [&](int64_t task, int) {
      SumTileRange(runs, starts[task], starts[task + 1], static_cast<const T*>(sum.x),
                   static_cast<const T*>(sum.y), static_cast<T*>(sum.result));
    });
  });
}

}  // namespace tf_csr_ops::cpu
