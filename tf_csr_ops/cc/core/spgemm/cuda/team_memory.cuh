// How a block's shared memory is divided, and what fits in a team's share.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tf_csr_ops/cc/core/base/host_device.h"
#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/device/cuda/device.h"
#include "tf_csr_ops/cc/core/spgemm/cuda/accumulators/bitonic_sort.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/short_rows.cuh"

namespace tf_csr_ops::cuda {

// A team's memory is a *stage* for the row walk, and then the accumulator's *table*. `sum_bytes`
// is the size of one sum, or 0 in the pass that only counts.
class TeamMemory {
 public:
  TF_CSR_HOST_DEVICE constexpr TeamMemory(int warps, int bytes_per_warp, int sum_bytes)
      : threads_(warps * kWarpSize), bytes_(warps * bytes_per_warp), sum_bytes_(sum_bytes) {}

  TF_CSR_HOST_DEVICE static constexpr int DirectoryBytesPerThread(int sum_bytes) {
    return sum_bytes <= 4 ? 20 : 36;
  }

  TF_CSR_HOST_DEVICE int directory_bytes() const {
    return threads_ * DirectoryBytesPerThread(sum_bytes_);
  }
  TF_CSR_HOST_DEVICE int accumulator_bytes() const { return bytes_ - directory_bytes(); }

  __device__ int dense_columns() const { return accumulator_bytes() / sum_bytes_; }

  // A bitmap is followed by a spare word for each lane. Counting rounds it up to such blocks.
  static constexpr int kColumnsPerSquare = 1024;
  __device__ int symbolic_bitmap_columns() const {
    return (accumulator_bytes() * 8 / kColumnsPerSquare - 1) * kColumnsPerSquare;
  }

  // Each word of a bitmap has a rank, and each entry a column and a sum. It may be negative.
  __device__ int bitmap_entries(int words) const {
    return (accumulator_bytes() - 8 * RoundUp(words, 4)) / (4 + sum_bytes_) & -4;
  }

  // The keys to sort take the place of the stage, and may need more.
  __device__ int hash_offset() const {
    return sum_bytes_ ? max(directory_bytes(), threads_ * kMaxSortKeysPerThread * 4)
                      : directory_bytes();
  }
  __device__ int hash_slots() const {
    return 0x80000000u >> __clz((bytes_ - hash_offset()) / (4 + sum_bytes_));
  }
  __device__ int hash_entries() const {
    const int loaded = hash_slots() / 4 * 3;
    return sum_bytes_ ? min(loaded, threads_ * kMaxSortKeysPerThread) : loaded;
  }

 private:
  int threads_, bytes_, sum_bytes_;
};

// Each multiprocessor runs one block, of as many warps as its shared memory can serve.
struct BlockLayout {
  BlockLayout(const Device& device, int sum_bytes) : sum_bytes(sum_bytes) {
    constexpr int kStaticBytes = 1 << 10;
    // Any more would be taken from the L1 cache, which serves the rows of B.
    constexpr int kMaxBytesPerWarp = 6 << 10;
    constexpr int kMinBytesPerWarp = 3 << 10;
    const int available = device.max_shared_bytes() - kStaticBytes;
    const int needed = std::max(ShortRows::SharedBytesPerWarp(sum_bytes), kMinBytesPerWarp);
    while (warps * needed > available) warps /= 2;
    bytes_per_warp = std::min(available / warps, kMaxBytesPerWarp) / 16 * 16;
    TF_CSR_ASSERT(bytes_per_warp >= needed);
  }

  __device__ TeamMemory MemoryOf(int team_warps) const {
    return {team_warps, bytes_per_warp, sum_bytes};
  }

  int sum_bytes, warps = kMaxWarpsPerBlock, bytes_per_warp;
};

}  // namespace tf_csr_ops::cuda
