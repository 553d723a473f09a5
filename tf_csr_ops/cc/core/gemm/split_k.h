// A product with few tiles and a great depth, such as a weight's gradient, would keep few threads
// busy. So it is cut along its depth into *layers*, whose results are then added in order.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "tf_csr_ops/cc/core/base/memory.h"
#include "tf_csr_ops/cc/core/device/device.h"
#include "tf_csr_ops/cc/core/gemm/gemm.h"

namespace tf_csr_ops {

// The size of the tiles into which the device cuts this group's results.
TF_CSR_ON_EACH_DEVICE(GemmTile TileOf(const Device& device, const GemmGroup& group));

// How many tiles would keep the device busy.
TF_CSR_ON_EACH_DEVICE(int64_t WantedTiles(const Device& device));

// Multiplies each member whole. None has an empty result.
TF_CSR_ON_EACH_DEVICE(void MultiplyTiles(const Device& device, const GemmGroup& group,
                                         GemmTile tile));

template <typename T>
struct LayeredResult {
  int64_t end;  // The running total of the results' sizes.
  int64_t size, layers;
  int64_t first_sum;
  T* c;
};

template <typename T, typename Device>
void AddLayers(const Device& device, const std::vector<LayeredResult<T>>& results,
               const Sum<T>* sums) {
  if (results.empty()) return;
  const auto on_device = OnDevice(device, results);
  const LayeredResult<T>* all = on_device.get();
  const int64_t last = results.size() - 1;
  ForEach(device, results.back().end, [=] TF_CSR_HOST_DEVICE(int64_t i) {
    const auto& result =
        all[PartitionPoint(int64_t{0}, last, [&](int64_t r) { return all[r].end <= i; })];
    const int64_t element = i - (result.end - result.size);
    Sum<T> sum{};
    for (int64_t layer = 0; layer < result.layers; ++layer) {
      sum += sums[result.first_sum + layer * result.size + element];
    }
    result.c[element] = T(sum);
  });
}

// The depth at which the group has about `wanted` tiles, if it has fewer when whole.
inline int64_t LayerDepth(const GemmGroup& group, GemmTile tile, int64_t wanted) {
  constexpr int64_t kMinDepth = 512, kMultiple = 32;
  double work = 0;
  for (const Gemm& gemm : group.members) {
    work += static_cast<double>(tile.CountIn(gemm)) * gemm.depth;
  }
  return RoundUp(std::max<int64_t>(std::min(work / wanted, 0x1p31), kMinDepth), kMultiple);
}

template <typename T, typename Device>
void MultiplyGroupAs(const Device& device, const GemmGroup& group) {
  const GemmTile tile = TileOf(device, group);
  const int64_t depth = LayerDepth(group, tile, WantedTiles(device));
  const auto layers_of = [&](const Gemm& gemm) {
    return gemm.depth < 2 * depth ? 1 : CeilDiv<int64_t>(gemm.depth, depth);
  };
  int64_t sum_count = 0;
  for (const Gemm& gemm : group.members) {
    if (layers_of(gemm) > 1) sum_count += layers_of(gemm) * gemm.rows * gemm.cols;
  }
  const auto sums = Allocate<Sum<T>>(device.allocator(), sum_count);

  GemmGroup layered{group.dtype, group.form, group.allow_tf32, {}};
  std::vector<LayeredResult<T>> results;
  int64_t next_sum = 0, total_size = 0;
  for (const Gemm& gemm : group.members) {
    const int64_t size = int64_t{gemm.rows} * gemm.cols, layers = layers_of(gemm);
    if (size == 0) continue;
    if (layers == 1) {
      layered.members.push_back(gemm);
      continue;
    }
    total_size += size;
    results.push_back({total_size, size, layers, next_sum, static_cast<T*>(gemm.c)});
    for (int64_t first = 0; first < gemm.depth; first += depth, next_sum += size) {
      Gemm& layer = layered.members.emplace_back(gemm);
      layer.a = static_cast<const T*>(gemm.a) +
                first * (group.form == GemmForm::kTransposeA ? gemm.a_stride : 1);
      layer.b = static_cast<const T*>(gemm.b) +
                first * (group.form == GemmForm::kTransposeB ? 1 : gemm.b_stride);
      layer.c = sums.get() + next_sum;
      layer.depth = std::min(depth, gemm.depth - first);
      layer.c_holds_sums = true;
    }
  }
  if (!layered.members.empty()) MultiplyTiles(device, layered, tile);
  AddLayers(device, results, sums.get());
}

template <typename Device>
void MultiplyGroup(const Device& device, const GemmGroup& group) {
  VisitDType(group.dtype, [&](auto zero) { MultiplyGroupAs<decltype(zero)>(device, group); });
}

}  // namespace tf_csr_ops
