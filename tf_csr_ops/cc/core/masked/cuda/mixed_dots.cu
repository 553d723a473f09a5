// SumMixedDots on the GPU, in three kernels that never wait for the host.
//
// 1. Each dot goes to a group of lanes, which sums it if it is short, and otherwise lists it.
// 2. Each listed dot goes to a warp, which sums it if it is a small share of all the listed terms,
//    and otherwise lists its parts.
// 3. Each part goes to a warp. The last warp to finish a part of a dot adds up all its parts.
//
// The order of both lists varies from call to call. The order of each sum does not: it follows from
// the dot's own length and from the total of the listed terms.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "tf_csr_ops/cc/core/device/cuda/entries.cuh"
#include "tf_csr_ops/cc/core/device/cuda/packs.cuh"
#include "tf_csr_ops/cc/core/masked/mixed_dots.h"

namespace tf_csr_ops::cuda {
namespace {

// These constants are estimates from the size of an H100, and not the result of a search.

// A group has a lane for this many entries of the mean row. With fewer, more of a warp's loads are
// adjacent, but more of its lanes repeat the search for the dot's operands.
constexpr int kMeanTermsPerLane = 4;
// A lane of a group takes up to this many terms of a row. More would hold up the rest of its warp,
// and fewer would give whole warps to rows that cannot keep them busy.
constexpr int64_t kMaxTermsPerLane = 64;
// About as many threads as a large GPU needs to hide the wait for memory.
constexpr int64_t kEnoughThreads = 1 << 17;
// A row of the mask with fewer dots has too few loads in common to give each dot a single lane.
constexpr double kMinSharingDots = 8;
// The listed terms are cut into about this many parts, which is a few for each warp of a large GPU.
// More would even out the warps' work further, but need more scratch.
constexpr int64_t kWantedParts = 1 << 14;
// A smaller part would take a warp little longer to sum than to find and to store.
constexpr int64_t kMinPartSize = 1024;

// These start at zero.
struct Counters {
  unsigned long long dots, terms;  // The listed dots, and the terms in them.
  unsigned parts;
};

// The parts of one dot are neighbours in their list.
struct Part {
  int64_t dot;
  int32_t first, count;  // Where the dot's parts are in the list.
  int32_t finished;      // How many of them have their sum. Only the first part keeps this count.
};

template <typename T>
struct Work {
  __device__ MixedDot Dot(int64_t index) const {
    const int64_t per_run = dots.dots_per_run();
    // There are several runs only if there are few dots, so the faster division of 32 bits will do.
    const int32_t run =
        index < per_run ? 0 : static_cast<int32_t>(index) / static_cast<int32_t>(per_run);
    const int64_t entry = index - run * per_run;
    return dots.At(run, row_of(entry), entry);
  }

  // This is known once the first kernel has ended.
  __device__ int64_t PartSize() const {
    const int64_t share = CeilDiv(static_cast<int64_t>(counters->terms), int64_t{kWantedParts});
    return share > kMinPartSize ? share : kMinPartSize;
  }

  MixedDots<T> dots;
  RowFinder row_of;
  Counters* counters;
  int64_t* long_dots;
  Part* parts;
  Sum<T>* part_sums;
};

// How the first kernel treats the dots.
struct ShortDots {
  LaneGroups groups;
  int64_t max_terms;
};

__device__ int64_t GridWarp() { return GridThread() / kWarpSize; }
__device__ int64_t GridWarps() { return GridSize() / kWarpSize; }

template <typename S>
__device__ S GroupSum(S value, int lanes) {
  return GroupReduce(value, lanes, [](S sum, S other) { return sum += other; });
}

// Reads what another block of this launch has written, past the multiprocessor's own cache.
template <typename S>
__device__ S LoadVolatile(const S* from) {
  int words[sizeof(S) / sizeof(int)];
  const volatile int* source = reinterpret_cast<const volatile int*>(from);
#pragma unroll
  for (int& word : words) word = *source++;
  S value;
  memcpy(&value, words, sizeof(S));
  return value;
}

// Lists the dot of each lane whose `terms` are not zero. The whole warp must call it.
__device__ void ListLongDots(int64_t index, int64_t terms, Counters* counters, int64_t* list) {
  const unsigned listing = __ballot_sync(kAllLanes, terms > 0);
  if (listing == 0) return;
  const int64_t warp_terms = GroupSum(terms, kWarpSize);
  unsigned long long place = 0;
  if (Lane() == 0) {
    place = atomicAdd(&counters->dots, static_cast<unsigned long long>(__popc(listing)));
    atomicAdd(&counters->terms, static_cast<unsigned long long>(warp_terms));
  }
  place = ShuffleFrom(place, 0) + __popc(listing & LanesBelow());
  if (terms > 0) list[place] = index;
}

template <typename T>
__global__ void SumShortDots(const __grid_constant__ Work<T> work, ShortDots plan) {
  const LaneGroups groups = plan.groups;
  const int64_t count = work.dots.count(), first = GridWarp() * groups.count();
  if (first >= count) return;
  // Groups beyond the last dot repeat it, so that all lanes reach the shuffles.
  const int64_t index = first + groups.index();
  const MixedDot dot = work.Dot(Least(index, count - 1));
  const auto attempt = work.dots.SumIfShort(dot, plan.max_terms, {groups.rank(), groups.lanes()});
  const Sum<T> sum = GroupSum(attempt.sum, groups.lanes());
  const bool leads = index < count && groups.rank() == 0;
  const bool is_long = attempt.terms > plan.max_terms;
  if (leads && !is_long) work.dots.Write(dot, sum);
  ListLongDots(index, leads && is_long ? attempt.terms : 0, work.counters, work.long_dots);
}

template <typename T>
__global__ void SumLongDots(const __grid_constant__ Work<T> work) {
  const int64_t listed = work.counters->dots, part_size = work.PartSize();
  for (int64_t i = GridWarp(); i < listed; i += GridWarps()) {
    const int64_t index = work.long_dots[i];
    const MixedDot dot = work.Dot(index);
    const auto attempt = work.dots.SumIfShort(dot, part_size, {Lane(), kWarpSize});
    if (attempt.terms <= part_size) {
      const Sum<T> sum = GroupSum(attempt.sum, kWarpSize);
      if (Lane() == 0) work.dots.Write(dot, sum);
      continue;
    }
    const int32_t count = CeilDiv(attempt.terms, part_size);
    int32_t first = 0;
    if (Lane() == 0) first = atomicAdd(&work.counters->parts, static_cast<unsigned>(count));
    first = ShuffleFrom(first, 0);
    for (int32_t part = Lane(); part < count; part += kWarpSize) {
      work.parts[first + part] = {index, first, count, /*finished=*/0};
    }
  }
}

template <typename T>
__global__ void SumParts(const __grid_constant__ Work<T> work) {
  const int64_t listed = work.counters->parts, part_size = work.PartSize();
  for (int64_t i = GridWarp(); i < listed; i += GridWarps()) {
    const MixedDot dot = work.Dot(work.parts[i].dot);
    const int32_t first = work.parts[i].first, count = work.parts[i].count;
    const Sum<T> own =
        GroupSum(work.dots.SumPart(dot, i - first, part_size, {Lane(), kWarpSize}), kWarpSize);
    int32_t finished = 0;
    if (Lane() == 0) {
      work.part_sums[i] = own;
      __threadfence();  // Whoever sees the new count must see the sum too.
      finished = atomicAdd(&work.parts[first].finished, 1) + 1;
      __threadfence();
    }
    __syncwarp();  // This orders the other lanes' loads after the count.
    if (ShuffleFrom(finished, 0) < count) continue;
    Sum<T> sum{};
    for (int32_t part = Lane(); part < count; part += kWarpSize) {
      sum += LoadVolatile(work.part_sums + first + part);
    }
    sum = GroupSum(sum, kWarpSize);
    if (Lane() == 0) work.dots.Write(dot, sum);
  }
}

ShortDots PlanShortDots(const MixedOperands& operands, int64_t dots, int64_t repeats_per_dot) {
  const double mean_row = MeanRowSize(operands.sparse);
  double lanes = std::min<double>(std::ceil(mean_row / kMeanTermsPerLane), kWarpSize);
  // Here the dots of one row of the mask read the same sparse row, and the same dense rows at
  // neighbouring columns. Those loads are adjacent only if neighbouring lanes have different dots.
  if (operands.sparse_is_left && !operands.reads_dense_rows &&
      MeanRowSize(operands.mask) >= kMinSharingDots) {
    lanes = std::min<double>(lanes, CeilDiv(kEnoughThreads, dots));
  }
  const LaneGroups groups(static_cast<int32_t>(lanes), 1, kWarpSize);
  int64_t max_row = kMaxTermsPerLane * groups.lanes();
  // If the groups fill the GPU, a row of about the mean length holds nothing up, however long.
  if (dots * groups.lanes() >= kEnoughThreads) max_row = std::max<int64_t>(max_row, 2 * mean_row);
  return {groups, max_row * repeats_per_dot};
}

// A dot is cut only if it exceeds a part, so its parts are more than half full on average.
int64_t MaxParts(double max_terms) {
  return 2 * std::min<double>(std::ceil(max_terms / kMinPartSize), kWantedParts);
}

template <typename T>
void SumDots(const Device& device, const MixedOperands& operands, const MixedDots<T>& dots) {
  const ShortDots plan = PlanShortDots(operands, dots.count(), dots.repeats_per_dot());
  const int64_t max_parts =
      MaxParts(static_cast<double>(dots.count()) * dots.repeats_per_dot() * operands.sparse.nnz);
  const auto counters = Allocate<Counters>(device.allocator(), 1);
  const auto long_dots = Allocate<int64_t>(device.allocator(), dots.count());
  const auto parts = Allocate<Part>(device.allocator(), max_parts);
  const auto part_sums = Allocate<Sum<T>>(device.allocator(), max_parts);
  device.Zero(counters.get(), sizeof(Counters));
  const Array<int32_t> tile_rows = FindTileRows(device, operands.mask);
  const RowFinder row_of{operands.mask.row_pointers.get(), tile_rows.get()};
  const Work<T> work{dots, row_of, counters.get(), long_dots.get(), parts.get(), part_sums.get()};
  // Short dots still differ in length, so blocks do not stride: each starts when another has ended.
  const int64_t blocks = CeilDiv<int64_t>(dots.count() * plan.groups.lanes(), kBlockSize);
  Launch(device, SumShortDots<T>, Grid{blocks}, work, plan);
  Launch(device, SumLongDots<T>, StridedGrid(device, dots.count() * kWarpSize), work);
  Launch(device, SumParts<T>, StridedGrid(device, max_parts * kWarpSize), work);
}

}  // namespace

void SumMixedDots(const Device& device, const MixedOperands& operands, void* sums) {
  VisitDType(operands.sparse.dtype, [&](auto zero) {
    SumDots(device, operands, MixedDots<decltype(zero)>(operands, sums));
  });
}

}  // namespace tf_csr_ops::cuda
