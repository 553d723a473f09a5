// Step 4 of short_rows.cuh: writes the entries of a warp's rows to the result.
//
// Each lane holds a few consecutive entries, so if it wrote them itself the warp's stores would be
// scattered. Instead the warp packs all its rows into shared memory, one after another, and then
// copies them out 32 entries at a time.
#pragma once

#include <cstddef>
#include <cstdint>

#include "tf_csr_ops/cc/core/base/host_device.h"
#include "tf_csr_ops/cc/core/base/scalar.h"
#include "tf_csr_ops/cc/core/device/cuda/warp.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/short_rows/group.cuh"
#include "tf_csr_ops/cc/core/spgemm/product.h"

namespace tf_csr_ops::cuda::short_rows {

// Skips one element after every 32. Lanes whose entries start 8 apart would otherwise store to only
// four banks of shared memory.
TF_CSR_HOST_DEVICE constexpr int Skewed(unsigned place) { return place + place / kWarpSize; }

constexpr int SharedBytesToWrite(int sum_bytes) {
  return Skewed(kTermsPerWarp) * (sizeof(int32_t) + sum_bytes);
}

// The entries of a warp's rows in shared memory, one row after another.
template <typename S>
class PackedEntries {
 public:
  __device__ explicit PackedEntries(std::byte* shared)
      : sums_(reinterpret_cast<S*>(shared)),
        cols_(reinterpret_cast<int32_t*>(sums_ + Skewed(kTermsPerWarp))) {}

  // Each lane stores the columns and sums that `run_ends` marks, from `place` on.
  __device__ void Store(int place, unsigned run_ends, const PerLane<int32_t>& cols,
                        const PerLane<S>& sums) const {
#pragma unroll
    for (int i = 0; i < kTermsPerLane; ++i) {
      if (run_ends >> i & 1) {
        cols_[Skewed(place)] = cols[i];
        sums_[Skewed(place)] = sums[i];
        ++place;
      }
    }
    __syncwarp();
  }

  __device__ int32_t col(int place) const { return cols_[Skewed(place)]; }
  __device__ S sum(int place) const { return sums_[Skewed(place)]; }

 private:
  S* sums_;
  int32_t* cols_;
};

// Writes the columns and sums that `run_ends` marks. The group's row starts at `first_entry` of the
// result. No row may be empty, because rows are told apart by the places where they start.
template <typename T>
__device__ void WriteRunEnds(Group group, std::byte* shared, unsigned run_ends,
                             const PerLane<int32_t>& cols, const PerLane<Sum<T>>& sums,
                             const ResultView<T>& result, int64_t first_entry) {
  const int through = WarpScan(__popc(run_ends)), before = through - __popc(run_ends);
  const PackedEntries<Sum<T>> packed(shared);
  packed.Store(before, run_ends, cols, sums);

  // The rows need not be neighbours in the result. Each lane copies one packed entry at a time. It
  // counts the rows that start at or before that entry to find the entry's group, and gets the
  // row's offset in the result from that group's leader.
  const int total = ShuffleFrom(through, kWarpSize - 1);
  const int64_t place_to_entry = first_entry - before;  // Only a leader's is read.
  const int row_start = group.is_leader() ? before : -1;
  int last_row = -1;
#pragma unroll 1
  for (int done = 0; done < total; done += kWarpSize) {
    const unsigned starting = WarpOr(LaneBit(row_start - done));
    const int row = last_row + __popc(starting & LanesThrough());
    last_row += __popc(starting);
    const int place = done + Lane();
    const int64_t entry = ShuffleFrom(place_to_entry, row << group.log_lanes()) + place;
    if (place < total) {
      result.cols[entry] = packed.col(place);
      result.values[entry] = T(packed.sum(place));
    }
  }
  __syncwarp();
}

}  // namespace tf_csr_ops::cuda::short_rows
