// MultiplyGroup for both devices, with *split-K*. A product with few tiles and a great depth, such
// as a weight's gradient, would keep few threads busy. So it is cut along its depth into *slices*.
// Each slice is a product of its own with a result in scratch, and those are then added in order.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/base/memory.h"
#include "tf_csr_ops/cc/core/device/device.h"
#include "tf_csr_ops/cc/core/gemm/gemm.h"

namespace tf_csr_ops {

// The size of the tiles into which the device cuts this group's results.
TF_CSR_ON_EACH_DEVICE(GemmTile TileOf(const Device& device, const GemmGroup& group));

// How many tiles would keep the device busy.
TF_CSR_ON_EACH_DEVICE(int64_t WantedTiles(const Device& device));

// Multiplies each member as it is, with no further slicing. `tile` must come from TileOf, and no
// member may have an empty result.
TF_CSR_ON_EACH_DEVICE(void MultiplyTiles(const Device& device, const GemmGroup& group,
                                         GemmTile tile));

// The result of a product that was cut into slices.
template <typename T>
struct SplitResult {
  int64_t end;   // The number of elements in this result and all before it in the list.
  int64_t size;  // The number of elements in this result, and so in that of each slice.
  int64_t slices;
  int64_t first_sum;  // Where the results of its slices start in scratch, one after another.
  T* c;
};

// Writes each result as the sum of its slices. One loop runs over the elements of all results.
template <typename T, typename Device>
void AddSlices(const Device& device, const std::vector<SplitResult<T>>& results,
               const Sum<T>* sums) {
  if (results.empty()) return;
  const auto on_device = OnDevice(device, results);
  const SplitResult<T>* all = on_device.get();
  const int64_t last = results.size() - 1;
  ForEach(device, results.back().end, [=] TF_CSR_DEVICE(int64_t i) {
    const auto& result =
        all[PartitionPoint(int64_t{0}, last, [&](int64_t r) { return all[r].end <= i; })];
    const int64_t element = i - (result.end - result.size);
    Sum<T> sum{};
    for (int64_t slice = 0; slice < result.slices; ++slice) {
      sum += sums[result.first_sum + slice * result.size + element];
    }
    result.c[element] = T(sum);
  });
}

// The depth of a slice: that at which all work of the group would make about `wanted` tiles.
inline int64_t SliceDepth(const GemmGroup& group, GemmTile tile, int64_t wanted) {
  // Shallower slices would spend more of their time on writing and adding their results. Deeper
  // ones would leave more threads idle.
  constexpr int64_t kMinDepth = 512;
  // With depths that are multiples of this, a slice of an operand is as well aligned as the whole.
  constexpr int64_t kMultiple = 32;
  double work = 0;
  for (const Gemm& gemm : group.members) {
    work += static_cast<double>(tile.CountIn(gemm)) * gemm.depth;
  }
  return RoundUp(std::max<int64_t>(std::min(work / wanted, 0x1p31), kMinDepth), kMultiple);
}

template <typename T, typename Device>
void MultiplyGroupAs(const Device& device, const GemmGroup& group) {
  const GemmTile tile = TileOf(device, group);
  const int64_t depth = SliceDepth(group, tile, WantedTiles(device));
  // A member is cut only if it is deep enough for two full slices.
  const auto slices_of = [&](const Gemm& gemm) {
    return gemm.depth < 2 * depth ? 1 : CeilDiv<int64_t>(gemm.depth, depth);
  };
  int64_t sum_count = 0;
  for (const Gemm& gemm : group.members) {
    if (slices_of(gemm) > 1) sum_count += slices_of(gemm) * gemm.rows * gemm.cols;
  }
  const auto sums = Allocate<Sum<T>>(device.allocator(), sum_count);

  // The same group, with slices in the place of each member that is cut, and no empty results.
  GemmGroup sliced{group.dtype, group.form, group.allow_tf32, {}};
  std::vector<SplitResult<T>> results;
  int64_t next_sum = 0, total_size = 0;
  for (const Gemm& gemm : group.members) {
    const int64_t size = int64_t{gemm.rows} * gemm.cols, slices = slices_of(gemm);
    if (size == 0) continue;
    if (slices == 1) {
      sliced.members.push_back(gemm);
      continue;
    }
    total_size += size;
    results.push_back({total_size, size, slices, next_sum, static_cast<T*>(gemm.c)});
    for (int64_t first = 0; first < gemm.depth; first += depth, next_sum += size) {
      Gemm& slice = sliced.members.emplace_back(gemm);
      slice.a = static_cast<const T*>(gemm.a) +
                first * (group.form == GemmForm::kTransposeA ? gemm.a_stride : 1);
      slice.b = static_cast<const T*>(gemm.b) +
                first * (group.form == GemmForm::kTransposeB ? 1 : gemm.b_stride);
      slice.c = sums.get() + next_sum;
      slice.depth = std::min(depth, gemm.depth - first);
      slice.c_holds_sums = true;
    }
  }
  TF_CSR_ASSERT(next_sum == sum_count);
  if (!sliced.members.empty()) MultiplyTiles(device, sliced, tile);
  AddSlices(device, results, sums.get());
}

template <typename Device>
void MultiplyGroup(const Device& device, const GemmGroup& group) {
  VisitDType(group.dtype, [&](auto zero) { MultiplyGroupAs<decltype(zero)>(device, group); });
}

}  // namespace tf_csr_ops
