// R = S C, where each row of R is one row of S. Sums are in a fixed order.
//
// A *slice* is one repeat of S and one panel of the columns, with a pack for each lane of a group.
// The first kernel gives each row of each slice to a team of groups, which take its entries in
// turns. It leaves long rows to the second, where each warp takes a *piece* of one.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tf_csr_ops/cc/core/device/cuda/launch.cuh"
#include "tf_csr_ops/cc/core/device/cuda/packs.cuh"
#include "tf_csr_ops/cc/core/spmm/cuda/plan.cuh"
#include "tf_csr_ops/cc/core/spmm/cuda/poison.cuh"
#include "tf_csr_ops/cc/core/spmm/links.h"

namespace tf_csr_ops::cuda {

template <typename Semiring, typename T, int kPackSize>
struct Gather : GatherPlan {
  using Elements = Pack<T, kPackSize>;
  using Sums = Pack<Sum<T>, kPackSize>;
  static constexpr int kBatch = sizeof(Elements) > 4 ? 4 : 8;  // Loads under way for each lane.
  // Leaves registers for a whole batch. With fewer, its loads would wait for each other.
  static constexpr int kBlocksPerMultiprocessor =
      ResidentBlocks(sizeof(Sums) > 16 || sizeof(T) > 4 ? 8 : 10, GatherTuning::kThreads);

  // This lane's column in one slice of one row's member.
  struct Target {
    const T* c;
    T* r;  // Null beyond the width.
  };

  __device__ Target TargetOf(int32_t row, uint32_t slice) const {
    Links::Offsets offsets{0, 0};
    if (links.members > 1 || links.repeats() > 1) {
      offsets = links.OffsetsOf(row / links.member_rows, slice / panels);
      slice %= panels;
    }
    const uint32_t width = links.width;
    const uint32_t column = (slice * groups.lanes() + groups.rank()) * kPackSize;
    return {c + int64_t{offsets.c} * width + (column < width ? column : 0),
            column < width ? r + int64_t{offsets.r + row} * width + column : nullptr};
  }

  // Every group of the team gets the sums.
  __device__ Sums SumEntries(int64_t begin, int count, const T* c_column, int team_lanes) const {
    const int stride = groups.CountIn(team_lanes) * kBatch;
    const int first = groups.index() * kBatch & (stride - 1);
    const int32_t* cols = links.cols + begin + first;
    const T* scales = values + begin + first;
    const uint32_t row_bytes = links.width * sizeof(T), last_col = links.columns - 1;
    const char* column = Formed(reinterpret_cast<const char*>(c_column));

    Sums sums = IdentityPack<Semiring, Sum<T>, kPackSize>();
    uint32_t highest = 0;
#pragma unroll 1
    for (int left = count - first; left > 0; left -= stride, cols += stride, scales += stride) {
      uint32_t batch_cols[kBatch];
      T batch_scales[kBatch];
      Elements linked[kBatch];
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        batch_cols[i] = i == 0 || i < left ? cols[i] : 0;
        batch_scales[i] = i == 0 || i < left ? scales[i] : T{};
      }
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        const char* from = column + uint64_t{min(batch_cols[i], last_col)} * row_bytes;
        linked[i] =
            i == 0 || i < left ? Elements::Load(reinterpret_cast<const T*>(from)) : Elements{};
        highest = max(highest, batch_cols[i]);
      }
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        // Past the end, both factors are zero. Ordinary arithmetic can add that without a test.
        if (kIsPlusTimes<Semiring> || i < left) {
          ReduceScaled<Semiring>(sums, Sum<T>(batch_scales[i]), linked[i]);
        }
      }
    }
    if (!links.IsInBounds(highest)) sums = Poison<Sums>();
    return ReduceGroups(sums, team_lanes);
  }

  __device__ Sums ReduceGroups(Sums sums, int team_lanes) const {
    for (int step = groups.lanes(); step < team_lanes; step *= 2) {
      ReducePack<KeepingPoison<Semiring>>(sums, ShuffleFrom(sums, Lane() ^ step));
    }
    return sums;
  }

  __device__ void Store(const Sums& sums, const Target& target, int team_lanes) const {
    if (target.r && (Lane() & (team_lanes - 1)) < groups.lanes()) {
      sums.template As<T>().Store(target.r);
    }
  }

  Links links;
  const T *values, *c;
  T* r;
  Sums* piece_sums;  // [pieces.places][slices][groups.lanes]
  int* arrivals;     // [pieces.places][slices]: how many pieces of a row are done, at its first.
};

template <typename Semiring, typename T, int kPackSize>
__global__ void __launch_bounds__(GatherTuning::kThreads,
                                  Gather<Semiring, T, kPackSize>::kBlocksPerMultiprocessor)
    ShortRowsKernel(const __grid_constant__ Gather<Semiring, T, kPackSize> gather) {
  const int team_lanes = 1 << gather.team_shift;
  const uint32_t slice = GridLayer();
  if (slice >= gather.slices) return;
  const int64_t row = GridThread() >> gather.team_shift;
  const bool has_row = row < gather.links.tall_rows;
  const EntryRange entries = has_row ? BoundedRow(gather.links, row) : EntryRange{};
  const bool is_long = gather.pieces.IsLong(entries);
  auto target = gather.TargetOf(has_row ? row : 0, slice);
  if (!has_row) target.r = nullptr;
  if (is_long) {
    const int rank = Lane() & (team_lanes - 1);
    if (slice == 0) gather.pieces.Announce(row, entries, rank, team_lanes);
    if (rank == 0 && gather.pieces.CountIn(entries) > 1) {
      gather.arrivals[gather.pieces.PlaceOf(entries.begin) * gather.slices + slice] = 0;
    }
  }
  auto sums = gather.SumEntries(entries.begin, is_long ? 0 : entries.size(), target.c, team_lanes);
  // Malformed row pointers can also keep the next kernel from a long row.
  if (is_long || entries.size() < 0) sums = Poison<decltype(sums)>();
  gather.Store(sums, target, team_lanes);
}

// By a whole warp. The last to finish a piece of a row adds up all of them.
template <typename Semiring, typename T, int kPackSize>
__device__ void SumPiece(const Gather<Semiring, T, kPackSize>& gather, const Piece& piece,
                         uint32_t slice) {
  const auto target = gather.TargetOf(piece.row, slice);
  auto sums = gather.SumEntries(piece.entries.begin, piece.entries.size(), target.c, kWarpSize);
  if (piece.count > 1) {
    const LaneGroups& groups = gather.groups;
    const int64_t first = gather.pieces.PlaceOf(piece.entries.begin) - piece.index;
    const auto sums_of = [&](int64_t index) -> auto& {
      const int64_t place = (first + index) * gather.slices + slice;
      return gather.piece_sums[place * groups.lanes() + groups.rank()];
    };
    if (groups.index() == 0) sums_of(piece.index) = sums;
    __threadfence();
    __syncwarp();
    const int earlier =
        Lane() == 0 ? atomicAdd(gather.arrivals + first * gather.slices + slice, 1) : 0;
    if (ShuffleFrom(earlier, 0) != piece.count - 1) return;
    __threadfence();
    sums = IdentityPack<Semiring, Sum<T>, kPackSize>();
#pragma unroll 4
    for (int index = groups.index(); index < piece.count; index += groups.count()) {
      ReducePack<KeepingPoison<Semiring>>(sums, sums_of(index));
    }
    sums = gather.ReduceGroups(sums, kWarpSize);
  }
  gather.Store(sums, target, kWarpSize);
}

// Each lane looks at one slot of one slice. Neighbours go to different warps, for balance.
template <typename Semiring, typename T, int kPackSize>
__global__ void __launch_bounds__(GatherTuning::kThreads)
    LongRowsKernel(const __grid_constant__ Gather<Semiring, T, kPackSize> gather) {
  const int64_t warps = GridSize() / kWarpSize - 1;  // Odd, so that no stride favours a few.
  const int64_t warp = GridThread() / kWarpSize;
  const uint32_t slice = GridLayer();
  if (warp == warps || slice >= gather.slices) return;
  for (int64_t first = warp; first < gather.pieces.slots; first += warps * kWarpSize) {
    const Piece mine = gather.pieces.At(gather.links, first + Lane() * warps);
    for (unsigned found = __ballot_sync(kAllLanes, mine.count > 0); found; found &= found - 1) {
      SumPiece(gather, ShuffleFrom(mine, __ffs(found) - 1), slice);
    }
  }
}

template <typename Semiring, typename T, int kPackSize>
void GatherRows(const Device& device, const Links& links, const T* values, const T* c, T* r) {
  using Tuning = GatherTuning;
  using Sums = typename Gather<Semiring, T, kPackSize>::Sums;
  Gather<Semiring, T, kPackSize> gather{PlanGather(device, links, links.width / kPackSize), links,
                                        values, c, r};
  const uint32_t slices = gather.slices;
  const int64_t places = gather.pieces.places * slices;
  const int64_t sum_bytes = places * gather.groups.lanes() * sizeof(Sums);
  const auto scratch = Allocate<std::byte>(
      device.allocator(), sum_bytes + (places + gather.pieces.slots) * sizeof(int32_t));
  gather.piece_sums = reinterpret_cast<Sums*>(scratch.get());
  gather.arrivals = reinterpret_cast<int*>(scratch.get() + sum_bytes);
  gather.pieces.slot_rows = gather.arrivals + places;

  const int64_t row_threads = int64_t{links.tall_rows} << gather.team_shift;
  Launch(device, ShortRowsKernel<Semiring, T, kPackSize>,
         {CeilDiv<int64_t>(row_threads, Tuning::kThreads), Tuning::kThreads, 0, slices}, gather);
  const int64_t piece_warps = std::min(
      gather.pieces.slots,
      CeilDiv<int64_t>(device.multiprocessors() * Tuning::kPieceWarpsPerMultiprocessor, slices));
  Launch(device, LongRowsKernel<Semiring, T, kPackSize>,
         {CeilDiv<int64_t>(piece_warps * kWarpSize, Tuning::kThreads), Tuning::kThreads, 0, slices},
         gather);
}

}  // namespace tf_csr_ops::cuda
