#include <iterator>

#include "tf_csr_ops/cc/core/device/cuda/launch.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/row_tally.cuh"

namespace tf_csr_ops::cuda {
namespace {

// In the order of Method.
constexpr const char* kMethodNames[] = {"copy", "dense", "bitmap", "hash"};
constexpr int kMethodCount = std::size(kMethodNames);

// The long rows of one pass, by their method. It starts as zeros.
struct MethodCounts {
  __device__ void Add(Method method, bool fits) {
    atomicAdd((fits ? whole : in_windows) + static_cast<int>(method), 1);
  }

  void AddTo(RowTally& tally, const char* pass, Method method, bool can_have_windows) const {
    const int i = static_cast<int>(method);
    tally[Concat(pass, " by ", kMethodNames[i])] += whole[i];
    if (can_have_windows) {
      tally[Concat(pass, " by ", kMethodNames[i], " in windows")] += in_windows[i];
    }
  }

  int32_t whole[kMethodCount], in_windows[kMethodCount];
};

struct PassCounts {
  MethodCounts counted, filled;
};

__device__ TeamMemory MemoryOfTier(const BlockLayout& layout, int tier) {
  return layout.MemoryOf(1 << (tier - kFirstTeamTier));
}

// A thread takes one of the rows that are listed in `tier` for filling.
__global__ void TallyKernel(const TierLists lists, int tier, const BlockLayout count_layout,
                            const BlockLayout fill_layout, const int64_t* row_pointers,
                            PassCounts* counts) {
  if (GridThread() >= lists.counters->listed[tier]) return;
  const int32_t row = lists.at(tier, GridThread());
  RowProfile profile = lists.profiles[row];
  const int entries = row_pointers[row + 1] - row_pointers[row];
  counts->filled.Add(profile.method,
                     profile.FitsForFill(profile.method, entries, MemoryOfTier(fill_layout, tier)));
  if (profile.method == Method::kCopy) return;  // Its count was known without a pass.

  // The plan for filling has replaced that for counting, which is made again here.
  const int count_tier = RowPlanner(count_layout, lists.tiers_for_work[row]).PlanCount(profile);
  counts->counted.Add(profile.method,
                      profile.FitsForCount(profile.method, MemoryOfTier(count_layout, count_tier)));
}

}  // namespace

void TallyRows(const Device& device, const Product& product, const CountedRows& counted,
               const int64_t* row_pointers, RowTally& tally) {
  if (counted.nnz == 0) return;
  const BlockLayout count_layout(device, 0), fill_layout(device, SizeOfSum(product.a.dtype));
  const TierCounters tiers = ReadOnHost(device, counted.lists.counters);
  const auto on_device = Allocate<PassCounts>(device.allocator(), 1);
  device.Zero(on_device.get(), sizeof(PassCounts));
  for (int tier = 0; tier < kFirstTeamTier; ++tier) {
    tally[Concat("short, on ", 1 << tier, " lanes")] += tiers.listed[tier];
  }
  for (int tier = kFirstTeamTier, warps = 1; warps <= fill_layout.warps; ++tier, warps *= 2) {
    tally[Concat("long, on ", warps, " warps")] += tiers.listed[tier];
    Launch(device, TallyKernel, {CeilDiv(tiers.listed[tier], kBlockSize)}, counted.lists, tier,
           count_layout, fill_layout, row_pointers, on_device.get());
  }
  tally["hub"] += counted.hubs ? counted.hubs->count() : 0;

  const PassCounts counts = ReadOnHost(device, on_device.get());
  for (const Method method : {Method::kCopy, Method::kDense}) {
    counts.filled.AddTo(tally, "filled", method, /*can_have_windows=*/false);
  }
  for (const Method method : {Method::kBitmap, Method::kHash}) {
    counts.counted.AddTo(tally, "counted", method, /*can_have_windows=*/true);
    counts.filled.AddTo(tally, "filled", method, /*can_have_windows=*/true);
  }
}

}  // namespace tf_csr_ops::cuda
