// The gathering SpMM for rows of any lengths, as power-law graphs have.
//
// A block stages one tile of the merge path (staged_tile.cuh), and gives each group of lanes an
// equal share of its entries. A row that passes from one group to the next is joined within the
// block (loose_ends.cuh). A split row leaves its parts in scratch, and the block that finishes the
// last of them joins them all, in an order that does not depend on which block that is.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/spmm/cuda/loose_ends.cuh"
#include "tf_csr_ops/cc/core/spmm/cuda/staged_tile.cuh"

namespace tf_csr_ops::cuda {

// Orders memory accesses for the whole GPU. __threadfence would also put all such fences in one
// order, which takes longer and is not needed here.
__device__ inline void Fence() { asm volatile("fence.acq_rel.gpu;" ::: "memory"); }

template <typename Semiring, typename T, int kPackSize>
class TileSummer {
 public:
  __device__ TileSummer(const Gather<T, kPackSize>& gather, const GatherLane<T, kPackSize>& lane)
      : gather_(gather), lane_(lane) {}

  // Sums the tile with the block's index, which lies between `cuts`. The whole block must call it.
  __device__ void Run(const Cut (&cuts)[2]) const {
    const Cut begin = cuts[0], end = cuts[1];
    const Tile tile(gather_, lane_, begin, end, SumsOfEmptyRow<Semiring, Sums>());
    const int share = CeilDiv(tile.bursts() * gather_.groups.lanes(), kThreads);
    const int first = GroupInBlock() * share;
    JoinAndDeliver(SumShare(tile, first, min(first + share, tile.bursts())));

    // The tile may have a part of the row that each of its two cuts splits.
    __shared__ bool is_last_to_finish[2];
    __syncthreads();
    if (threadIdx.x < 2) {
      const Cut& cut = cuts[threadIdx.x];
      const bool has_part = cut.splits() && (threadIdx.x == 1 || cut.last_tile == blockIdx.x);
      is_last_to_finish[threadIdx.x] = has_part && CountFinishedPart(cut);
    }
#pragma unroll 1
    for (int side = 0; side < 2; ++side) {
      __syncthreads();
      if (is_last_to_finish[side]) JoinAndDeliver(SumParts(cuts[side]));
    }
  }

 private:
  using Sums = Pack<Sum<T>, kPackSize>;
  using Tile = StagedTile<T, kPackSize>;
  static constexpr int kThreads = GatherTuning::kThreads;

  __device__ int GroupInBlock() const { return gather_.groups.CountIn(threadIdx.x); }

  __device__ Sums& PartOf(int64_t tile, bool is_last) const {
    const int64_t part = 2 * (GridLayer() * gather_.path.tiles() + tile) + is_last;
    return gather_.parts[part * gather_.groups.lanes() + gather_.groups.rank()];
  }

  __device__ void Deliver(const Sums& sums, int32_t destination) const {
    if (destination >= 0) return lane_.Store(sums, destination);
    PartOf(blockIdx.x, destination == kLastPart) = sums;
  }

  __device__ void JoinAndDeliver(LooseEnds<Sums> ends) const {
    JoinLooseEnds<Semiring>(ends, gather_.groups);
    if (ends.head_destination != kSumGoesOn) Deliver(ends.head, ends.head_destination);
  }

  // Sums the bursts [begin, end), and delivers the rows that lie wholly within them.
  __device__ LooseEnds<Sums> SumShare(const Tile& tile, int begin, int end) const {
    Sums head{}, sums;
    int32_t head_destination = kSumGoesOn;
    SetToIdentity<Semiring>(sums);
#pragma unroll 1
    for (int index = begin; index < end; ++index) {
      const auto c_rows = tile[index].c_rows;
      PerEntry<Pack<T, kPackSize>> linked;
#pragma unroll
      for (int i = 0; i < kBurstSize; ++i) linked[i] = lane_.Load(c_rows.elements[i]);
      const auto scales = tile[index].scales;
      const auto destinations = tile[index].destinations;
      int32_t common_bits = kSumGoesOn;  // That has all bits set.
#pragma unroll
      for (const int32_t destination : destinations.elements) common_bits &= destination;
      if (common_bits == kSumGoesOn) {  // Within a long row, this spares a test for each entry.
#pragma unroll
        for (int i = 0; i < kBurstSize; ++i) {
          ReduceScaled<Semiring>(sums, scales.elements[i], linked[i]);
        }
        continue;
      }
#pragma unroll
      for (int i = 0; i < kBurstSize; ++i) {
        ReduceScaled<Semiring>(sums, scales.elements[i], linked[i]);
        const int32_t destination = destinations.elements[i];
        if (destination == kSumGoesOn) continue;
        if (head_destination == kSumGoesOn) {
          head = sums;
          head_destination = destination;
        } else {
          Deliver(sums, destination);
        }
        SetToIdentity<Semiring>(sums);
      }
    }
    return {head, head_destination, sums};
  }

  // Returns whether all other parts of the row that `cut` splits were finished before this one. The
  // count then wraps around to zero, ready for the next launch.
  __device__ bool CountFinishedPart(const Cut& cut) const {
    const uint32_t others = cut.last_tile - cut.first_tile;
    uint32_t* counts = gather_.analysis.finished_parts + GridLayer() * gather_.path.tiles();
    // The two fences ensure that a block which sees a part counted also sees its sums.
    Fence();
    if (atomicInc(counts + cut.last_tile, others) != others) return false;
    Fence();
    return true;
  }

  // The groups take the parts of the row that `cut` splits in turns, and the last group ends it.
  __device__ LooseEnds<Sums> SumParts(const Cut cut) const {
    constexpr int kInFlight = 4;  // A hub has many parts, and waits for each round of loads.
    const int groups = gather_.groups.CountIn(kThreads);
    Sums sums;
    SetToIdentity<Semiring>(sums);
#pragma unroll 1
    for (int32_t first = cut.first_tile + GroupInBlock(); first <= cut.last_tile;
         first += kInFlight * groups) {
      Sums loaded[kInFlight];
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        const int32_t tile = min(first + i * groups, cut.last_tile);
        loaded[i] = PartOf(tile, tile == cut.last_tile);
      }
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        Sums reduced = sums;  // With a branch instead, the compiler would move the load into it.
        ReducePack<Semiring>(reduced, loaded[i]);
        sums = first + i * groups <= cut.last_tile ? reduced : sums;
      }
    }
    const int32_t r_row = cut.row + lane_.OffsetsOfRow(cut.row).r;
    return {sums, GroupInBlock() == groups - 1 ? r_row : kSumGoesOn, sums};
  }

  const Gather<T, kPackSize>& gather_;
  const GatherLane<T, kPackSize>& lane_;
};

}  // namespace tf_csr_ops::cuda
