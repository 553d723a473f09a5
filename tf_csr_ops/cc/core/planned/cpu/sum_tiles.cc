// The planned product on the CPU. One thread sums a whole tile, in an order that only the plan
// sets.
#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "tf_csr_ops/cc/core/planned/cpu/run_ranges.h"
#include "tf_csr_ops/cc/core/planned/cpu/term_loops.h"

namespace tf_csr_ops::cpu {
namespace {

// The functions that add runs take the index of the first, and return the index after the last.
template <typename T, int kBytes>
class TileSummer {
 public:
  TileSummer(const RunList& runs, const PlannedSum& sum)
      : runs_(runs), a_(static_cast<const T*>(sum.x)), b_(static_cast<const T*>(sum.y)) {}

  // Sums the tiles [begin, end).
  void Sum(uint32_t begin, uint32_t end, T* product) const {
    alignas(64) T sums[kPlaceSlots] = {};
    for (uint32_t tile = begin; tile < end; ++tile) {
      T* values = product + int64_t{tile} * kPlanTileSize;
      PlaceLoop<T> for_each_place(values);
      for (auto [index, stop] = runs_.RunsOf(tile); index < stop;) {
        if constexpr (!kIsComplex<T>) {
          index = AddByGroups(index, stop, for_each_place, sums);
          if (index == stop || runs_.HasRoomForGroups(runs_[index])) continue;
        }
        AddByTerms(index++, sums);
      }
      const uint32_t size = runs_.SizeOfTile(tile);
      for (uint32_t i = 0; i < size; ++i) values[i] = std::exchange(sums[i], T{});
    }
  }

 private:
  using Runs = GroupedRuns<T, kBytes>;

  void AddByTerms(int64_t index, T* sums) const {
    Prefetch(b_, InBAhead(runs_, index));
    const SizedRun run = runs_[index];
    if (!runs_.IsInBounds(run)) RejectDamagedPlan();
    const T scale = a_[run.in_a], *factors = b_ + run.first_in_b;
    const uint16_t* places = runs_.places + run.first_term;
    for (size_t i = 0; i < run.size; ++i) sums[places[i] % kPlaceSlots] += scale * factors[i];
  }

  // Buffers the terms of as many runs as it can, and then adds them at their places.
  int64_t AddByGroups(int64_t index, int64_t end, PlaceLoop<T>& for_each_place, T* sums) const {
    alignas(64) T terms[kBufferedTerms + kPlanTileSize];
    const uint32_t first_term = runs_[index].first_term;
    size_t size = 0;
    while (index < end && size < kBufferedTerms) {
      const SizedRun run = runs_[index];
      if (!runs_.HasRoomForGroups(run)) break;
      Prefetch(b_, InBAhead(runs_, index++));
      const T scale = a_[run.in_a], *factors = b_ + run.first_in_b;
      T* own = terms + size;
      runs_.ForEachVector(
          run, [&](size_t i, int) { Runs::At(own + i) = scale * Runs::At(factors + i); });
      size += run.size;
      if (run.size > kMaxPaddedTerms && IsRepeat(index, end)) {
        index = AddRepeats(index, end, own);
        break;  // The next run's places no longer follow those of the buffer.
      }
    }
    for_each_place(runs_.PlacesOf(first_term, size), size, [&](size_t first, auto slots) {
      for (size_t i = 0; i < slots.size(); ++i) sums[slots[i]] += terms[first + i];
    });
    return index;
  }

  // Whether a run has the same places as the one before. That is common where the matrices are made
  // of dense blocks, as for a mesh with several unknowns at each node.
  bool IsRepeat(int64_t index, int64_t end) const {
    if (index == end) return false;
    const SizedRun before = runs_[index - 1], run = runs_[index];
    if (run.size != before.size || !runs_.HasRoomForGroups(run)) return false;
    const uint16_t* places = runs_.PlacesOf(before.first_term, 2 * run.size);
    return std::equal(places, places + run.size, places + run.size);
  }

  // Adds repeats to the buffered `terms` of the run that they repeat, which needs no places.
  int64_t AddRepeats(int64_t index, int64_t end, T* terms) const {
    do {
      const SizedRun run = runs_[index];
      const T scale = a_[run.in_a], *factors = b_ + run.first_in_b;
      runs_.ForEachVector(run, [&](size_t i, int) {
        Prefetch(runs_.places, run.first_term + i + kBufferedTerms);
        Runs::At(terms + i) += scale * Runs::At(factors + i);
      });
    } while (IsRepeat(++index, end));
    return index;
  }

  const Runs runs_;
  const T *a_, *b_;
};

}  // namespace

void SumTiles(const Device& device, const RunList& runs, const PlannedSum& sum) {
  const int64_t tasks = device.TaskCount(WorkOf(runs));
  const std::vector<uint32_t> starts = CutTiles(runs, tasks);
  VisitPlannedDType(sum.dtype, [&](auto zero) {
    using T = decltype(zero);
    PreferHugePages(sum.result, runs.entries * sizeof(T));
    device.RunTasks(tasks, [&](int64_t task, int) {
      WithVectorsFor<T>(device, [&](auto bytes) {
        TileSummer<T, bytes>(runs, sum).Sum(starts[task], starts[task + 1],
                                            static_cast<T*>(sum.result));
      });
    });
  });
}

}  // namespace tf_csr_ops::cpu
