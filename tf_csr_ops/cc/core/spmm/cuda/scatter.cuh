// The scattering SpMM on the GPU, where many rows of S contribute to one row of the result: with a
// transpose, or a sum over a batch. It uses atomics, so the order of a sum varies from run to run.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/device/cuda/atomic_add.cuh"
#include "tf_csr_ops/cc/core/device/cuda/bursts.cuh"
#include "tf_csr_ops/cc/core/device/cuda/launch.cuh"
#include "tf_csr_ops/cc/core/device/cuda/packs.cuh"
#include "tf_csr_ops/cc/core/spmm/cuda/lane_links.cuh"
#include "tf_csr_ops/cc/core/spmm/cuda/poison.cuh"

namespace tf_csr_ops::cuda {

// Adds terms[i] to sums[i], for each i. `sums` must be aligned like a pack.
template <typename S, int kSize>
__device__ void AtomicAddPack(S* sums, const Pack<S, kSize>& terms) {
// Hopper adds four floats in one atomic, which nvcc can express from version 12.1 on.
#if __CUDA_ARCH__ >= 900 && CUDART_VERSION >= 12010
  if constexpr (sizeof(terms) >= sizeof(float4) && alignof(S) == alignof(float)) {
    const auto quads = BitCast<Pack<float4, sizeof(terms) / sizeof(float4)>>(terms);
    auto* to = reinterpret_cast<float4*>(sums);
#pragma unroll
    for (const float4 quad : quads.elements) atomicAdd(to++, quad);
  } else
#endif
  {
#pragma unroll
    for (int i = 0; i < kSize; ++i) AtomicAdd(sums + i, terms.elements[i]);
  }
}

// A warp takes `warp_entries` consecutive entries, and each layer of the grid takes one repeat.
template <typename T, int kPackSize>
__global__ void __launch_bounds__(kBlockSize)
    ScatterKernel(const __grid_constant__ Links links, LinkRowFinder row_of, LaneGroups groups,
                  int warp_entries, const T* values, bool into_c, const T* __restrict__ from,
                  Sum<T>* __restrict__ to) {
  const int64_t repeat = GridLayer(), first = GridThread() / kWarpSize * warp_entries;
  if (repeat >= links.repeats() || first >= links.nnz) return;
  const int count = min(links.nnz - first, int64_t{warp_entries});
  // Lanes beyond the last entry look it up again, because they must stay for the shuffles.
  const int64_t my_index = first + min(Lane(), count - 1);
  const LinkedEntry mine(links, row_of, my_index);
  const Link my_link = mine.In(links, repeat);
  const Sum<T> my_scale = mine.is_in_bounds ? Sum<T>(values[my_index]) : Poison<Sum<T>>();

  // The groups take the entries in turns, a burst at a time. `lane` is the lane that looked one up.
  for (int first_lane = 0; first_lane < count; first_lane += kBurstSize * groups.count()) {
    PerEntry<Link> burst;
    PerEntry<Sum<T>> scales;
    PerEntry<bool> exists;
#pragma unroll
    for (int k = 0; k < kBurstSize; ++k) {
      const int lane = first_lane + k * groups.count() + groups.index();
      burst[k] = ShuffleFrom(my_link, lane % kWarpSize);
      scales[k] = ShuffleFrom(my_scale, lane % kWarpSize);
      exists[k] = lane < count;
    }
    for (uint32_t i = groups.rank() * kPackSize; i < links.width; i += groups.lanes() * kPackSize) {
      PerEntry<Pack<T, kPackSize>> loaded;
#pragma unroll
      for (int k = 0; k < kBurstSize; ++k) {
        const T* row = from + int64_t{into_c ? burst[k].r : burst[k].c} * links.width;
        if (exists[k]) loaded[k] = Pack<T, kPackSize>::Load(row + i);
      }
#pragma unroll
      for (int k = 0; k < kBurstSize; ++k) {
        if (!exists[k]) break;
        Pack<Sum<T>, kPackSize> terms{};
        ReduceScaled<PlusTimes>(terms, scales[k], loaded[k]);
        AtomicAddPack(to + int64_t{into_c ? burst[k].c : burst[k].r} * links.width + i, terms);
      }
    }
  }
}

// Adds all terms to `to`, which is C if `into_c` and otherwise R; `from` is the other one.
template <typename T, int kPackSize>
void ScatterRows(const Device& device, const UncheckedCsr& s, const Links& links, bool into_c,
                 const T* from, Sum<T>* to) {
  TF_CSR_ASSERT(links.width % kPackSize == 0);
  const LinkRows rows(device, s);
  // A warp follows its bursts one after another. So a small matrix gives each fewer entries, until
  // a multiprocessor has this many warps. More would not all run at once, and each repeats the
  // search for rows. Fewer would leave the GPU idle.
  constexpr int kBusyWarps = 32;
  const LaneGroups groups(links.width / kPackSize, 1, kWarpSize);
  const int64_t share =
      CeilDiv<int64_t>(links.nnz * links.repeats(), device.multiprocessors() * kBusyWarps);
  const int warp_entries = 1 << CeilLog2(std::clamp<int64_t>(share, groups.count(), kWarpSize));
  const int64_t threads = CeilDiv<int64_t>(links.nnz, warp_entries) * kWarpSize;
  const int block_size = std::min<int64_t>(threads, kBlockSize);
  Launch(device, ScatterKernel<T, kPackSize>,
         {CeilDiv<int64_t>(threads, block_size), block_size, 0, links.repeats()}, links,
         rows.finder(), groups, warp_entries, static_cast<const T*>(s.values), into_c, from, to);
}

}  // namespace tf_csr_ops::cuda
