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

// A team's memory holds the directory of its RowWalk, and then its accumulator. `sum_bytes` is the
// size of one sum, or 0 in the symbolic phase.
class TeamMemory {
 public:
  TF_CSR_HOST_DEVICE constexpr TeamMemory(int warps, int bytes_per_warp, int sum_bytes)
      : threads_(warps * kWarpSize), bytes_(warps * bytes_per_warp), sum_bytes_(sum_bytes) {}

  // A RowWalk::ScaledRow and an int. RowWalk asserts that this is right.
  TF_CSR_HOST_DEVICE static constexpr int DirectoryBytesPerThread(int sum_bytes) {
    return sum_bytes <= 4 ? 20 : 36;
  }

  TF_CSR_HOST_DEVICE int directory_bytes() const {
    return threads_ * DirectoryBytesPerThread(sum_bytes_);
  }
  TF_CSR_HOST_DEVICE int accumulator_bytes() const { return bytes_ - directory_bytes(); }

  // The widest span that the dense accumulator holds.
  __device__ int dense_columns() const { return accumulator_bytes() / sum_bytes_; }

  // The symbolic phase's bitmap is made of whole squares of 32 words by 32 bits. One more square is
  // kept spare, for the lanes that have no term to mark.
  static constexpr int kColumnsPerSquare = 1024;
  __device__ int symbolic_bitmap_columns() const {
    return (accumulator_bytes() * 8 / kColumnsPerSquare - 1) * kColumnsPerSquare;
  }

  // How many entries fit beside a bitmap of `words` in the numeric phase; negative if the bitmap
  // itself does not. A word takes 8 bytes with its count of marks, and an entry has a column and a
  // sum. Both are in multiples of 4, to keep the arrays aligned to 16 bytes.
  __device__ int bitmap_entries(int words) const {
    return (accumulator_bytes() - 8 * RoundUp(words, 4)) / (4 + sum_bytes_) & -4;
  }

  // Where the hash table starts. The numeric phase later sorts the row's columns in the place of
  // the directory, and they may need more room than it does.
  __device__ int hash_offset() const {
    return sum_bytes_ ? max(directory_bytes(), threads_ * kMaxSortKeysPerThread * 4)
                      : directory_bytes();
  }
  // The largest power of two that fits.
  __device__ int hash_slots() const {
    return 0x80000000u >> __clz((bytes_ - hash_offset()) / (4 + sum_bytes_));
  }
  // The table may get three quarters full. A fuller one would hold longer rows, but searches in it
  // would take longer. The numeric phase must also be able to sort its columns.
  __device__ int hash_entries() const {
    const int loaded = hash_slots() / 4 * 3;
    return sum_bytes_ ? min(loaded, threads_ * kMaxSortKeysPerThread) : loaded;
  }

 private:
  int threads_, bytes_, sum_bytes_;
};

// The shape of RowsKernel's blocks. Each multiprocessor runs one, of as many warps as its shared
// memory can serve.
struct BlockLayout {
  BlockLayout(const Device& device, int sum_bytes) : sum_bytes(sum_bytes) {
    // Set aside for the kernel's __shared__ variables.
    constexpr int kStaticBytes = 1 << 10;
    // More would let smaller teams hold a row, but would be taken from the L1 cache, which serves
    // the rows of B. On an H100, 7 KiB saved large power-law graphs 4%, and cost others up to 20%.
    constexpr int kMaxBytesPerWarp = 6 << 10;
    // Less would allow more warps on a small GPU, but leave each too little beside its directory.
    constexpr int kMinBytesPerWarp = 3 << 10;
    const int available = device.max_shared_bytes() - kStaticBytes;
    const int needed = std::max(ShortRows::SharedBytesPerWarp(sum_bytes), kMinBytesPerWarp);
    while (warps * needed > available) warps /= 2;
    bytes_per_warp = std::min(available / warps, kMaxBytesPerWarp) / 16 * 16;
    TF_CSR_ASSERT(bytes_per_warp >= needed);
  }

  // For a product without long rows. What the short ones do not need is left to the L1 cache.
  BlockLayout ForShortRows() const {
    BlockLayout layout = *this;
    layout.bytes_per_warp = RoundUp(ShortRows::SharedBytesPerWarp(sum_bytes), 16);
    return layout;
  }

  __device__ TeamMemory MemoryOf(int team_warps) const {
    return {team_warps, bytes_per_warp, sum_bytes};
  }

  int sum_bytes, warps = kMaxWarpsPerBlock, bytes_per_warp;
};

}  // namespace tf_csr_ops::cuda
