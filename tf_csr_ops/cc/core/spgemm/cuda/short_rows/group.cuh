// The lanes that form one short row, and how much each of them holds. See short_rows.cuh.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/host_device.h"
#include "tf_csr_ops/cc/core/device/cuda/warp.cuh"

namespace tf_csr_ops::cuda::short_rows {

// The terms that a lane keeps in registers. With more, longer rows would count as short, but the
// kernel would need more registers and the shortest rows would sort more padding.
inline constexpr int kTermsPerLane = 8;
inline constexpr int kTermsPerWarp = kWarpSize * kTermsPerLane;

// The entries of A that a lane looks up. With fewer, a row that meets very short rows of B would
// need more lanes than its terms do. More would take more registers and shared memory.
inline constexpr int kAEntriesPerLane = 4;

// The fewest lanes that hold a row with so many terms and entries of A.
TF_CSR_HOST_DEVICE inline uint64_t LanesFor(int64_t terms, int64_t a_entries) {
  return max(CeilDiv<uint64_t>(terms, kTermsPerLane),
             CeilDiv<uint64_t>(a_entries, kAEntriesPerLane));
}

// One element for each of a lane's terms. Loops over it are unrolled, so that it stays in
// registers.
template <typename T>
using PerLane = T[kTermsPerLane];

// The group of the calling lane, in a warp that is cut into groups of 2^log_lanes lanes.
class Group {
 public:
  __device__ explicit Group(int log_lanes) : log_lanes_(log_lanes) {}

  __device__ int log_lanes() const { return log_lanes_; }
  __device__ int lanes() const { return 1 << log_lanes_; }
  __device__ int groups_in_warp() const { return kWarpSize >> log_lanes_; }
  __device__ int index_in_warp() const { return Lane() >> log_lanes_; }

  // The calling lane's number within the group.
  __device__ int rank() const { return Lane() & (lanes() - 1); }
  __device__ bool is_leader() const { return rank() == 0; }

  // These number the lanes within the warp.
  __device__ int first_lane() const { return Lane() - rank(); }
  __device__ int last_lane() const { return Lane() | (lanes() - 1); }
  __device__ unsigned lane_bits() const {
    return kAllLanes >> (kWarpSize - lanes()) << first_lane();
  }

  // Adds up one value from each of the group's lanes, and gives the total to all of them.
  __device__ int Total(int value) const {
    return GroupReduce(value, lanes(), [](int a, int b) { return a + b; });
  }

 private:
  int log_lanes_;
};

}  // namespace tf_csr_ops::cuda::short_rows
