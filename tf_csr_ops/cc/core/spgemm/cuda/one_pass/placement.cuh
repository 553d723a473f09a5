// Finds where the rows of a tile go in the result, while the tiles before it are still at work.
//
// A block publishes the number of its entries as soon as it knows it. It goes on with whatever does
// not depend on their place, and only then waits for the numbers of all earlier tiles. Blocks start
// in the order of their indices, as CUB's scans also assume, so none waits for one that cannot run.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/device/cuda/warp.cuh"
#include "tf_csr_ops/cc/core/spgemm/product.h"

namespace tf_csr_ops::cuda {

// The sizes of the tiles, as a tree in global memory that starts as zeros. Level 0 has a word for
// each tile, and each higher level one for every 32 words of the level below. The tiles before any
// given one are then covered by at most 31 words of each level, which a warp reads at once.
struct TileSums {
  // The high bits count the tiles that have been added, and the low bits their entries.
  using Word = unsigned long long;
  static constexpr int kEntryBits = 43, kLevels = 5, kLogFanOut = 5;
  static constexpr int64_t kMaxTiles = 1 << kLevels * kLogFanOut;

  // The words of the levels below `level`, and by default of all.
  TF_CSR_HOST_DEVICE static uint32_t Words(uint32_t tiles, int level = kLevels) {
    uint32_t words = 0;
    for (int below = 0; below < level; ++below) words += (tiles >> below * kLogFanOut) + 1;
    return words;
  }

  // One whole warp of the block calls each of these two, once.
  __device__ void Add(int entries) const {
    if (Lane() < kLevels) atomicAdd(OwnWord(Lane()), (Word{1} << kEntryBits) + entries);
  }

  __device__ int64_t EntriesBefore() const {
    Word earlier[kLevels];
#pragma unroll
    for (int level = 0; level < kLevels; ++level) earlier[level] = EarlierWord(level);
    int64_t entries = 0;
#pragma unroll
    for (int level = 0; level < kLevels; ++level) {
      while (__any_sync(kAllLanes, earlier[level] < Complete(level))) {
        __nanosleep(100);  // Reading all the time would slow the tiles that are waited for.
        earlier[level] = EarlierWord(level);
      }
      entries += earlier[level] - Complete(level);
    }
    return GroupReduce(entries, kWarpSize, [](int64_t a, int64_t b) { return a + b; });
  }

  // A word to which all its tiles have been added, without their entries.
  __device__ static Word Complete(int level) {
    return Word{1} << (kEntryBits + level * kLogFanOut);
  }

  __device__ Word* OwnWord(int level) const {
    return words + Words(gridDim.x, level) + (blockIdx.x >> level * kLogFanOut);
  }

  // Each lane takes one of the words that share a parent with the block's own, and come before it.
  __device__ Word EarlierWord(int level) const {
    const volatile Word* own = OwnWord(level);
    const int siblings = (blockIdx.x >> level * kLogFanOut) % kWarpSize;
    return Lane() < siblings ? own[Lane() - siblings] : Complete(level);
  }

  Word* words;
};

// What the host learns from the pass. It starts as zeros.
struct PassOutcome {
  int64_t nnz;
  bool has_failed;
};

template <typename T>
struct Destination {
  int32_t* cols;
  T* values;
  int64_t capacity;  // The entries for which those two have room.
  TileSums tile_sums;
  PassOutcome* outcome;
};

// All threads of the block call Announce and then Wait, once each.
template <typename T>
class Placement {
 public:
  __device__ explicit Placement(const Destination<T>& destination) : destination_(destination) {}

  // `entries` is the size of all rows of the calling warp together.
  __device__ void Announce(int entries) {
    __shared__ int by_warp[kWarpSize];
    if (Lane() == 0) by_warp[threadIdx.x / kWarpSize] = entries;
    __syncthreads();
    const int other = Lane() < blockDim.x / kWarpSize ? by_warp[Lane()] : 0;
    first_entry_ = WarpSum(Lane() < threadIdx.x / kWarpSize ? other : 0);
    tile_entries_ = WarpSum(other);
    if (WarpInBlock() == 0) destination_.tile_sums.Add(tile_entries_);
  }

  // Returns room for the entries that the warp has announced. If the result is full, it fails the
  // pass, and the room has a size of 0.
  __device__ RowOutput<T> Wait(int entries) {
    __shared__ int64_t before_tile;
    if (WarpInBlock() == 0) {
      const int64_t before = destination_.tile_sums.EntriesBefore();
      if (Lane() == 0) {
        before_tile = before;
        if (blockIdx.x == gridDim.x - 1) destination_.outcome->nnz = before + tile_entries_;
      }
    }
    __syncthreads();
    first_entry_ += before_tile;
    const bool fits = first_entry_ + entries <= destination_.capacity;
    if (!fits) Fail();
    return {destination_.cols + first_entry_, destination_.values + first_entry_,
            fits ? entries : 0};
  }

  __device__ void Fail() const { destination_.outcome->has_failed = true; }

  // The warp's first entry in the result. It is known after Wait.
  __device__ int64_t first_entry() const { return first_entry_; }

 private:
  const Destination<T>& destination_;
  int64_t first_entry_;
  int tile_entries_;
};

}  // namespace tf_csr_ops::cuda
