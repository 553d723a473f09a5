// The gradients of a planned product on the CPU.
//
// Runs of any tile may add to the same value of the gradient. So the tiles are cut into *strips*,
// each of which has sums of its own for the positions that a sample of its runs reaches. Those are
// added up in order at the end, and then come the few *strays* that lie outside their strip's
// reach. The strips follow from the plan alone, so the bits do not depend on the threads.
#include <algorithm>
#include <cstdint>
#include <vector>

#include "tf_csr_ops/cc/core/planned/cpu/run_ranges.h"
#include "tf_csr_ops/cc/core/planned/cpu/tile_gradients.h"

namespace tf_csr_ops::cpu {
namespace {

struct Strip {
  uint32_t first_tile, end_tile;
  EntryRange reach;  // The positions in the gradient for which it has sums. It may be empty.
};

int64_t GradientSize(const RunList& runs, bool is_by_a) {
  return is_by_a ? runs.a_size : runs.b_size;
}

EntryRange Union(EntryRange x, EntryRange y) {
  if (x.size() == 0 || y.size() == 0) return x.size() == 0 ? y : x;
  return {std::min(x.begin, y.begin), std::max(x.end, y.end)};
}

int64_t AllSums(const std::vector<Strip>& strips) {
  int64_t total = 0;
  for (const Strip& strip : strips) total += strip.reach.size();
  return total;
}

// In a band matrix, a strip's extremes are near its ends, so all runs there are in the sample.
EntryRange SampleReach(const RunList& runs, const Strip& strip, bool is_by_a) {
  // Where runs lie at random, about two in kSamples are strays, which one thread must add. A larger
  // sample has more cache misses of its own.
  constexpr int64_t kSamples = 512, kAtEachEnd = 256;
  const int64_t begin = std::min(runs.tile_pointers[strip.first_tile], runs.count);
  const int64_t end = std::min(runs.tile_pointers[strip.end_tile], runs.count);
  EntryRange reach{};
  const auto sample = [&](int64_t from, int64_t to, int64_t step) {
    for (; from < to; from += step) reach = Union(reach, ReachOf(runs[from], is_by_a));
  };
  sample(begin, std::min(begin + kAtEachEnd, end), 1);
  sample(begin, end, (end - begin) / kSamples | 1);
  sample(std::max(end - kAtEachEnd, begin), end, 1);
  if (reach.end > GradientSize(runs, is_by_a)) RejectDamagedPlan();
  return reach;
}

std::vector<Strip> CutStrips(const Device& device, const RunList& runs, bool is_by_a) {
  // More strips keep more threads busy, and need more sums if their reaches overlap.
  constexpr int64_t kMaxStrips = 32;
  const int64_t work = WorkOf(runs);
  const int64_t count = int64_t{1} << CeilLog2(std::min(work / (2 * kMinTaskWork), kMaxStrips));
  if (count == 1) return {{0, runs.tiles, {0, GradientSize(runs, is_by_a)}}};
  const std::vector<uint32_t> starts = CutTiles(runs, count);
  std::vector<Strip> strips(count);
  device.RunTasks(count, [&](int64_t i, int) {
    strips[i] = {starts[i], starts[i + 1], {}};
    strips[i].reach = SampleReach(runs, strips[i], is_by_a);
  });

  // Neighbours are joined until clearing and adding up the sums is a small part of the work.
  while (strips.size() > 2 && AllSums(strips) > work) {
    for (size_t i = 0; i < strips.size() / 2; ++i) {
      const Strip one = strips[2 * i], other = strips[2 * i + 1];
      strips[i] = {one.first_tile, other.end_tile, Union(one.reach, other.reach)};
    }
    strips.resize(strips.size() / 2);
  }
  return strips;
}

// Adds the sums of the strips after the first to the gradient, in order.
template <typename T>
void AddUp(const Device& device, const std::vector<Strip>& strips,
           const std::vector<Array<T>>& sums, PartialGradient<T> whole) {
  const auto add_range = [&](int64_t begin, int64_t end) {
    for (size_t i = 1; i < strips.size(); ++i) {
      const EntryRange reach = strips[i].reach;
      const T* own = sums[i].get();
      for (int64_t at = std::max(begin, reach.begin); at < std::min(end, reach.end); ++at) {
        whole.sums[at] += own[at - reach.begin];
      }
    }
  };
  const int64_t size = whole.reach.size();
  ForEachRange(device, size, add_range, 1 + AllSums(strips) / (2 * size + 1));
}

template <bool kIsByA, typename T>
void AddStrips(const Device& device, const RunList& runs, const PlannedSum& sum) {
  const PartialGradient<T> whole{static_cast<T*>(sum.result), {0, GradientSize(runs, kIsByA)}};
  const std::vector<Strip> strips = CutStrips(device, runs, kIsByA);
  std::vector<Array<T>> sums(strips.size());
  std::vector<std::vector<RunInTile>> strays(strips.size());
  device.RunTasks(strips.size(), [&](int64_t i, int) {
    const Strip& strip = strips[i];
    PartialGradient<T> own = whole;  // The first strip adds to the gradient itself.
    if (i > 0) {
      sums[i] = Allocate<T>(device.allocator(), strip.reach.size() + kMaxPaddedTerms);
      std::fill_n(sums[i].get(), strip.reach.size() + kMaxPaddedTerms, T{});
      own = {sums[i].get(), strip.reach};
    }
    WithVectorsFor<T>(device, [&](auto bytes) {
      TileGradients<kIsByA, T, bytes>(runs, sum, own)
          .AddTiles(strip.first_tile, strip.end_tile, strays[i]);
    });
  });
  if (strips.size() > 1) AddUp(device, strips, sums, whole);
  const TileGradients<kIsByA, T> gradients(runs, sum, whole);
  for (const auto& of_strip : strays) {
    for (const RunInTile stray : of_strip) gradients.AddByTerms(stray);
  }
}

}  // namespace

void AddRunGradients(const Device& device, const RunList& runs, const PlannedSum& sum) {
  VisitPlannedDType(sum.dtype, [&](auto zero) {
    using T = decltype(zero);
    const auto add = sum.target == PlannedSum::kA ? AddStrips<true, T> : AddStrips<false, T>;
    add(device, runs, sum);
  });
}

}  // namespace tf_csr_ops::cpu
