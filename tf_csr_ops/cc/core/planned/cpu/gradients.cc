// The gradients of a planned product on the CPU.
//
// Runs of any tile may add to the same value of the gradient. So the tiles are cut into *strips*,
// each of which has sums of its own for the positions that it reaches. Those are added up in order
// at the end. The strips follow from the plan alone, so the bits do not depend on the threads.
#include <algorithm>
#include <cstdint>
#include <vector>

#include "tf_csr_ops/cc/core/planned/cpu/run_ranges.h"

namespace tf_csr_ops::cpu {
namespace {

struct Strip {
  uint32_t first_tile, end_tile;
  EntryRange reach;  // The positions in the gradient that its runs add to. It may be empty.
};

EntryRange Union(EntryRange x, EntryRange y) {
  if (x.size() == 0 || y.size() == 0) return x.size() == 0 ? y : x;
  return {std::min(x.begin, y.begin), std::max(x.end, y.end)};
}

EntryRange ReachOf(const RunList& runs, const Strip& strip, bool is_by_a) {
  const int64_t size = is_by_a ? runs.a_size : runs.b_size;
  int64_t begin = size, end = 0;
  for (uint32_t tile = strip.first_tile; tile < strip.end_tile; ++tile) {
    for (auto [index, stop] = runs.RunsOf(tile); index < stop; ++index) {
      const SizedRun run = runs[index];
      const int64_t first = is_by_a ? run.in_a : run.first_in_b;
      begin = std::min(begin, first);
      end = std::max(end, first + (is_by_a ? 1 : run.size));
    }
  }
  if (end > size) RejectDamagedPlan();
  return {std::min(begin, end), end};
}

std::vector<Strip> CutStrips(const Device& device, const RunList& runs, bool is_by_a) {
  // More strips keep more threads busy, and need more sums if their reaches overlap.
  constexpr int64_t kMaxStrips = 32;
  const int64_t work = WorkOf(runs);
  const int64_t count = int64_t{1} << CeilLog2(std::min(work / (2 * kMinTaskWork), kMaxStrips));
  if (count == 1) return {{0, runs.tiles, {0, is_by_a ? runs.a_size : runs.b_size}}};
  const std::vector<uint32_t> starts = CutTiles(runs, count);
  std::vector<Strip> strips(count);
  device.RunTasks(count, [&](int64_t i, int) {
    strips[i] = {starts[i], starts[i + 1], {}};
    strips[i].reach = ReachOf(runs, strips[i], is_by_a);
  });

  // Neighbours are joined until clearing and adding up the sums is a small part of the work.
  const auto all_sums = [&] {
    int64_t total = 0;
    for (const Strip& strip : strips) total += strip.reach.size();
    return total;
  };
  while (strips.size() > 2 && all_sums() > work) {
    for (size_t i = 0; i < strips.size() / 2; ++i) {
      const Strip one = strips[2 * i], other = strips[2 * i + 1];
      strips[i] = {one.first_tile, other.end_tile, Union(one.reach, other.reach)};
    }
    strips.resize(strips.size() / 2);
  }
  return strips;
}

// `sums` are those of the positions from `first` on. `other` has the values of the other operand.
template <bool kIsByA, typename T>
void SumStrip(const RunList runs, const Strip& strip, const T* other, const T* incoming, T* sums,
              int64_t first) {
  for (uint32_t tile = strip.first_tile; tile < strip.end_tile; ++tile) {
    const T* in_tile = incoming + int64_t{tile} * kPlanTileSize;
    const uint32_t tile_size = runs.SizeOfTile(tile);
    ForEachRunOf(runs, tile, kIsByA ? other : nullptr, [&](const SizedRun& run) {
      const uint16_t* places = runs.places + run.first_term;
      if constexpr (kIsByA) {
        const T* factors = other + run.first_in_b;
        T dot{};
        for (size_t i = 0; i < run.size; ++i) {
          if (places[i] < tile_size) dot += factors[i] * in_tile[places[i]];
        }
        sums[run.in_a - first] += dot;
      } else {
        const T scale = other[run.in_a];
        T* by_b = sums + (run.first_in_b - first);
        for (size_t i = 0; i < run.size; ++i) {
          if (places[i] < tile_size) by_b[i] += scale * in_tile[places[i]];
        }
      }
    });
  }
}

template <bool kIsByA, typename T>
void AddStrips(const Device& device, const RunList& runs, const T* other, const T* incoming,
               T* gradient) {
  const std::vector<Strip> strips = CutStrips(device, runs, kIsByA);
  std::vector<Array<T>> sums(strips.size());
  device.RunTasks(strips.size(), [&](int64_t i, int) {
    // The first strip adds to the gradient itself.
    if (i == 0) return SumStrip<kIsByA>(runs, strips[0], other, incoming, gradient, 0);
    const EntryRange reach = strips[i].reach;
    sums[i] = Allocate<T>(device.allocator(), reach.size());
    std::fill_n(sums[i].get(), reach.size(), T{});
    SumStrip<kIsByA>(runs, strips[i], other, incoming, sums[i].get(), reach.begin);
  });
  if (strips.size() == 1) return;
  ForEachRange(device, kIsByA ? runs.a_size : runs.b_size, [&](int64_t begin, int64_t end) {
    for (size_t i = 1; i < strips.size(); ++i) {
      const EntryRange reach = strips[i].reach;
      const T* own = sums[i].get();
      for (int64_t at = std::max(begin, reach.begin); at < std::min(end, reach.end); ++at) {
        gradient[at] += own[at - reach.begin];
      }
    }
  });
}

}  // namespace

void AddRunGradients(const Device& device, const RunList& runs, const PlannedSum& sum) {
  VisitPlannedDType(sum.dtype, [&](auto zero) {
    using T = decltype(zero);
    const auto add = sum.target == PlannedSum::kA ? AddStrips<true, T> : AddStrips<false, T>;
    add(device, runs, static_cast<const T*>(sum.x), static_cast<const T*>(sum.y),
        static_cast<T*>(sum.result));
  });
}

}  // namespace tf_csr_ops::cpu
