// Teams: several warps of a block that work on one row, and synchronise only among themselves.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/device/cuda/warp.cuh"

namespace tf_csr_ops::cuda {

inline constexpr int kMaxWarpsPerBlock = 32;

struct ScanResult {
  int before;  // The sum of the values that come before the caller's.
  int total;   // The sum of all values.
};

// A team is a power of two of consecutive warps, starting at a multiple of that number. All its
// threads must reach each call together. Each team has a barrier of its own, so a block may split
// into teams, and those into smaller ones, without any team waiting for another.
class Team {
 public:
  // The team of that size to which the calling thread belongs.
  __device__ explicit Team(int warps) : warps_(warps), warp_in_block_(WarpInBlock()) {
    TF_CSR_ASSERT(__popc(warps) == 1 && warps <= kMaxWarpsPerBlock);
  }

  __device__ int warps() const { return warps_; }
  __device__ int size() const { return warps_ * kWarpSize; }  // In threads.
  // The numbers of the calling thread and of its warp, within the team.
  __device__ int rank() const { return threadIdx.x & (size() - 1); }
  __device__ int warp() const { return warp_in_block_ & (warps_ - 1); }
  // The number of the team's first warp, within the block.
  __device__ int first_warp() const { return warp_in_block_ & -warps_; }

  __device__ void Sync() const {
    if (warps_ == 1) {
      __syncwarp();
    } else {
      // A block has 16 barriers, which is one for each pair of its warps.
      asm volatile("bar.sync %0, %1;" : : "r"(first_warp() >> 1), "r"(size()) : "memory");
    }
  }

  // Scans one value for each warp. All lanes of a warp pass the same one.
  __device__ ScanResult ScanWarps(int value) const {
    if (warps_ == 1) return {0, value};
    __shared__ int values[kMaxWarpsPerBlock];
    if (Lane() == 0) values[warp_in_block_] = value;
    Sync();
    const int other = Lane() < warps_ ? values[first_warp() + Lane()] : 0;
    Sync();
    return {WarpSum(Lane() < warp() ? other : 0), WarpSum(other)};
  }

  // Scans one value for each thread.
  __device__ ScanResult Scan(int value) const {
    const int through = WarpScan(value);
    const ScanResult warps = ScanWarps(ShuffleFrom(through, kWarpSize - 1));
    return {warps.before + through - value, warps.total};
  }

  __device__ int Total(int value) const { return ScanWarps(WarpSum(value)).total; }

  // Sets `count` elements to `value`, 16 bytes at a time. So `elements` must be aligned to 16
  // bytes, and have room up to the next multiple of that. It does not synchronise the team.
  template <typename T>
  __device__ void Fill(T* elements, int count, T value) const {
    constexpr int kCopies = 16 / sizeof(T);
    struct alignas(16) Vector {
      T copies[kCopies];
    } vector;
    for (T& copy : vector.copies) copy = value;
#pragma unroll 1
    for (int i = rank(); i * kCopies < count; i += size()) {
      reinterpret_cast<Vector*>(elements)[i] = vector;
    }
  }

 private:
  int warps_, warp_in_block_;
};

}  // namespace tf_csr_ops::cuda
