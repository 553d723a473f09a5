// The tally is worked out afterwards from the row bins, so it costs the two phases nothing.
#include <iterator>

#include "tf_csr_ops/cc/core/device/cuda/launch.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/row_tally.cuh"

namespace tf_csr_ops::cuda {
namespace {

// In the order of AccumulatorKind.
constexpr const char* kKindNames[] = {"copy", "dense", "bitmap", "hash"};
constexpr int kKindCount = std::size(kKindNames);

// The numbers of long rows in one phase, by their accumulator. They start as zeros.
struct KindCounts {
  __device__ void Add(AccumulatorKind accumulator, bool fits) {
    atomicAdd((fits ? whole : in_windows) + static_cast<int>(accumulator), 1);
  }

  void AddTo(RowTally& tally, const char* phase, AccumulatorKind accumulator,
             bool can_have_windows) const {
    const int i = static_cast<int>(accumulator);
    tally[Concat(phase, " by ", kKindNames[i])] += whole[i];
    if (can_have_windows) {
      tally[Concat(phase, " by ", kKindNames[i], " in windows")] += in_windows[i];
    }
  }

  int32_t whole[kKindCount], in_windows[kKindCount];
};

struct PhaseCounts {
  KindCounts symbolic, numeric;
};

__device__ TeamMemory MemoryOfBin(const BlockLayout& layout, int bin) {
  return layout.MemoryOf(1 << (bin - kFirstTeamBin));
}

// Each thread takes one of the rows that are listed in `bin` for the numeric phase.
__global__ void TallyKernel(const RowBins bins, int bin, const BlockLayout symbolic_layout,
                            const BlockLayout numeric_layout, const int64_t* row_pointers,
                            PhaseCounts* counts) {
  if (GridThread() >= bins.counters->listed[bin]) return;
  const int32_t row = bins.at(bin, GridThread());
  RowProfile profile = bins.profiles[row];
  const int entries = row_pointers[row + 1] - row_pointers[row];
  counts->numeric.Add(profile.accumulator, profile.FitsNumeric(profile.accumulator, entries,
                                                               MemoryOfBin(numeric_layout, bin)));
  // The row analysis gave the size of such a row, so no accumulator counted it.
  if (profile.accumulator == AccumulatorKind::kCopy) return;

  // The numeric phase's plan has overwritten the symbolic phase's, so that is made again here.
  const int symbolic_bin =
      RowPlanner(symbolic_layout, bins.bins_for_work[row]).PlanSymbolic(profile);
  counts->symbolic.Add(
      profile.accumulator,
      profile.FitsSymbolic(profile.accumulator, MemoryOfBin(symbolic_layout, symbolic_bin)));
}

}  // namespace

void TallyRows(const Device& device, const Product& product, const SymbolicResult& symbolic,
               const int64_t* row_pointers, RowTally& tally) {
  if (symbolic.nnz == 0) return;
  const BlockLayout symbolic_layout(device, 0), numeric_layout(device, SizeOfSum(product.a.dtype));
  const BinCounters counters = ReadOnHost(device, symbolic.bins.counters);
  const auto on_device = Allocate<PhaseCounts>(device.allocator(), 1);
  device.Zero(on_device.get(), sizeof(PhaseCounts));
  for (int bin = 0; bin < kFirstTeamBin; ++bin) {
    tally[Concat("short, on ", 1 << bin, " lanes")] += counters.listed[bin];
  }
  for (int bin = kFirstTeamBin, warps = 1; warps <= numeric_layout.warps; ++bin, warps *= 2) {
    tally[Concat("long, on ", warps, " warps")] += counters.listed[bin];
    Launch(device, TallyKernel, {CeilDiv(counters.listed[bin], kBlockSize)}, symbolic.bins, bin,
           symbolic_layout, numeric_layout, row_pointers, on_device.get());
  }
  tally["hub"] += symbolic.hubs ? symbolic.hubs->count() : 0;

  const PhaseCounts counts = ReadOnHost(device, on_device.get());
  for (const AccumulatorKind accumulator : {AccumulatorKind::kCopy, AccumulatorKind::kDense}) {
    counts.numeric.AddTo(tally, "filled", accumulator, /*can_have_windows=*/false);
  }
  for (const AccumulatorKind accumulator : {AccumulatorKind::kBitmap, AccumulatorKind::kHash}) {
    counts.symbolic.AddTo(tally, "counted", accumulator, /*can_have_windows=*/true);
    counts.numeric.AddTo(tally, "filled", accumulator, /*can_have_windows=*/true);
  }
}

}  // namespace tf_csr_ops::cuda
