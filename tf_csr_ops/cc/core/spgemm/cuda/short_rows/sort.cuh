// Step 2 of short_rows.cuh: sorts the terms of each group by column.
//
// Only keys go through the sorting network. The values wait in shared memory, and each is fetched
// once, by the lane that ends up with its key. So a key is a column with, in the bits below it, the
// place where its value waits. That also breaks ties, which fixes the order of a column's terms.
#pragma once

#include <cstddef>
#include <cstdint>

#include "tf_csr_ops/cc/core/device/cuda/warp.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/accumulators/bitonic_sort.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/short_rows/group.cuh"

namespace tf_csr_ops::cuda::short_rows {

inline constexpr int kPlaceBits = 8;
static_assert(kTermsPerWarp == 1 << kPlaceBits);

template <typename Key, typename S>
__device__ void SortByKeys(Group group, std::byte* shared, PerLane<int32_t>& cols,
                           PerLane<S>& values) {
  S* waiting = reinterpret_cast<S*>(shared);
  PerLane<Key> keys;
#pragma unroll
  for (int i = 0; i < kTermsPerLane; ++i) {
    const int place = i * kWarpSize + Lane();
    keys[i] = static_cast<Key>(cols[i]) << kPlaceBits | place;
    waiting[place] = values[i];
  }
  __syncwarp();
  BitonicSort<Key, kTermsPerLane>::InGroups(keys, group.lanes());
#pragma unroll
  for (int i = 0; i < kTermsPerLane; ++i) {
    cols[i] = keys[i] >> kPlaceBits;
    values[i] = waiting[keys[i] % kTermsPerWarp];
  }
  __syncwarp();
}

// Afterwards the group's first lane has the terms with the lowest columns, in order, its second
// lane the next ones, and so on. All columns are less than `width`.
template <typename S>
__device__ void SortByColumn(Group group, int32_t width, std::byte* shared, PerLane<int32_t>& cols,
                             PerLane<S>& values) {
  // Keys of 32 bits take half as many shuffles, but hold only 24 bits of the column.
  if (width <= 1 << (32 - kPlaceBits)) {
    SortByKeys<uint32_t>(group, shared, cols, values);
  } else {
    SortByKeys<uint64_t>(group, shared, cols, values);
  }
}

}  // namespace tf_csr_ops::cuda::short_rows
