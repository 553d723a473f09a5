// A tile of the merge path (merge_path.cuh) in shared memory, in the form that its sums need.
//
// A block *stages* its tile once, with coalesced loads. After that, each entry tells which row of C
// to load, what to scale it by, and where the sum goes if the entry is the last of its row. So the
// loop that sums needs no row pointers, and keeps its loads in flight from one row to the next.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/device/cuda/bursts.cuh"
#include "tf_csr_ops/cc/core/spmm/cuda/gather_lane.cuh"
#include "tf_csr_ops/cc/core/spmm/cuda/poison.cuh"

namespace tf_csr_ops::cuda {

// Where the sum goes after an entry. A *destination* is a tall row of R, or else one of these.
inline constexpr int32_t kSumGoesOn = -1;      // Nowhere yet: the next entry is in the same row.
inline constexpr int32_t kPartBeforeCut = -2;  // To scratch: the row goes on in the next tile.
inline constexpr int32_t kLastPart = -3;       // To scratch: the row began in an earlier tile.

// The entries of one burst (device/cuda/bursts.cuh).
template <typename S>
struct StagedBurst {
  Pack<uint32_t, kBurstSize> c_rows;  // Tall rows of C.
  Pack<S, kBurstSize> scales;
  Pack<int32_t, kBurstSize> destinations;
};

template <typename T, int kPackSize>
class StagedTile {
 public:
  using S = Sum<T>;
  using Burst = StagedBurst<S>;

  static int SharedBytes(int tile_size) { return Skewed(tile_size / kBurstSize) * sizeof(Burst); }

  // Stages the entries between two cuts. An empty row has no entry to carry its destination, so
  // this writes `empty` to it at once. The whole block must call it.
  __device__ StagedTile(const Gather<T, kPackSize>& gather, const GatherLane<T, kPackSize>& lane,
                        const Cut& begin, const Cut& end, const Pack<S, kPackSize>& empty)
      : gather_(gather), lane_(lane), begin_(begin), end_(end), size_(end.entry - begin.entry) {
    TF_CSR_ASSERT(size_ >= 0 && size_ <= gather.path.tile_size());
#pragma unroll 1
    for (int i = threadIdx.x; i < gather.path.tile_size(); i += kThreads)
      DestinationOf(i) = kSumGoesOn;
    __syncthreads();
    StageEntries();
    if (lane.has_offsets()) AddOffsets();
    StageRows(empty);
    __syncthreads();
  }

  __device__ int bursts() const { return CeilDiv(size_, kBurstSize); }
  __device__ const Burst& operator[](int burst) const { return BurstOf(burst * kBurstSize); }

 private:
  static constexpr int kThreads = GatherTuning::kThreads;

  // The groups of a warp read bursts that are often a multiple of 8 apart, and would then be in the
  // same banks. Leaving out a burst after every 8 spreads them.
  TF_CSR_HOST_DEVICE static unsigned Skewed(unsigned burst) { return burst + burst / 8; }

  __device__ static Burst& BurstOf(unsigned i) {
    extern __shared__ uint4 staged_bytes[];
    return reinterpret_cast<Burst*>(staged_bytes)[Skewed(i / kBurstSize)];
  }

  __device__ static int32_t& DestinationOf(unsigned i) {
    return BurstOf(i).destinations.elements[i % kBurstSize];
  }

  // The last burst is filled up with copies of the last entry. No destination follows those, so
  // their terms reach no result.
  __device__ void StageEntries() const {
    constexpr int kInFlight = 4;
    const int padded_size = bursts() * kBurstSize;
#pragma unroll 1
    for (int first = threadIdx.x; first < padded_size; first += kInFlight * kThreads) {
      uint32_t cols[kInFlight];
      T values[kInFlight];
#pragma unroll
      for (int k = 0; k < kInFlight; ++k) {
        const int64_t entry = begin_.entry + min(first + k * kThreads, size_ - 1);
        cols[k] = gather_.links.cols[entry];
        values[k] = gather_.values[entry];
      }
#pragma unroll
      for (int k = 0; k < kInFlight; ++k) {
        const unsigned i = first + k * kThreads;
        if (i >= padded_size) break;
        const bool is_in_bounds = gather_.links.IsInBounds(cols[k]);
        BurstOf(i).c_rows.elements[i % kBurstSize] = is_in_bounds ? cols[k] : 0;
        BurstOf(i).scales.elements[i % kBurstSize] = is_in_bounds ? S(values[k]) : Poison<S>();
      }
    }
  }

  // In a batch, an entry's member of S decides its member of C. A tile seldom has more than one.
  __device__ void AddOffsets() const {
    const Links& links = gather_.links;
    const int32_t rows = links.member_rows, last = min(end_.row / rows, links.members - 1);
#pragma unroll 1
    for (unsigned i = threadIdx.x; i < size_; i += kThreads) {
      const int32_t member = PartitionPoint(begin_.row / rows, last, [&](int32_t member) {
        return links.row_pointers[(member + 1) * rows] <= begin_.entry + i;
      });
      BurstOf(i).c_rows.elements[i % kBurstSize] += lane_.OffsetsOfMember(member).c;
    }
  }

  // Gives the last entry of each row its destination.
  __device__ void StageRows(const Pack<S, kPackSize>& empty) const {
    if (threadIdx.x == 0 && end_.splits()) DestinationOf(size_ - 1) = kPartBeforeCut;
    const int rows = end_.row - begin_.row;
#pragma unroll 1
    for (int index = threadIdx.x; index - Lane() < rows; index += kThreads) {
      const int32_t row = begin_.row + min(index, rows - 1),
                    r_row = row + lane_.OffsetsOfRow(row).r;
      const int64_t first = gather_.links.row_pointers[row],
                    end = gather_.links.row_pointers[row + 1];
      if (index < rows && first < end) {
        DestinationOf(end - 1 - begin_.entry) = first < begin_.entry ? kLastPart : r_row;
      }
      WriteChosenRows(index < rows && first == end, r_row, empty);
    }
  }

  // Each lane names a row of R, and its group writes `sums` there if it is `chosen`.
  __device__ void WriteChosenRows(bool chosen, int32_t r_row,
                                  const Pack<S, kPackSize>& sums) const {
    const unsigned chosen_lanes = __ballot_sync(kAllLanes, chosen);
    if (chosen_lanes == 0) return;
#pragma unroll 1
    for (int rank = 0; rank < gather_.groups.lanes(); ++rank) {
      const int source = gather_.groups.FirstLaneOf(Lane()) + rank;
      const int32_t row = ShuffleFrom(r_row, source);
      if (chosen_lanes >> source & 1) lane_.Store(sums, row);
    }
  }

  const Gather<T, kPackSize>& gather_;
  const GatherLane<T, kPackSize>& lane_;
  const Cut &begin_, &end_;
  int size_;  // The number of entries.
};

}  // namespace tf_csr_ops::cuda
