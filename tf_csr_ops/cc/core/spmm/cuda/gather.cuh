// The gathering SpMM on the GPU: R = S C, where each row of R comes from one row of S. Every sum is
// formed in a fixed order.
//
// A group of lanes reads a row of C with one pack for each lane. The columns that this covers are a
// *panel*, and a wide C has several. Each layer of the grid takes one panel in one repeat of S.
//
// ShortRowsKernel gives each row one or more groups, which take its entries in turns. A long row
// would hold up the rest of its warp, so that kernel only enters it in a table (pieces.cuh).
// LongRowsKernel then gives each piece of it to a whole warp.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/base/semiring.h"
#include "tf_csr_ops/cc/core/device/cuda/launch.cuh"
#include "tf_csr_ops/cc/core/device/cuda/packs.cuh"
#include "tf_csr_ops/cc/core/spmm/cuda/plan.cuh"
#include "tf_csr_ops/cc/core/spmm/cuda/poison.cuh"
#include "tf_csr_ops/cc/core/spmm/links.h"

namespace tf_csr_ops::cuda {

// The argument of both kernels, and the steps that they share.
template <typename Semiring, typename T, int kPackSize>
struct Gather : GatherPlan {
  using Elements = Pack<T, kPackSize>;
  using Sums = Pack<Sum<T>, kPackSize>;

  // A lane starts the loads of this many entries before it uses the first. More hide more of the
  // memory's latency, but need more registers, and idle through more of a very short row.
  static constexpr int kInFlight = sizeof(Elements) > 4 ? 4 : 8;
  // With more blocks, a lane would have too few registers for the loads in flight, which would then
  // wait for each other. With fewer, there would be fewer warps to run while others wait.
  static constexpr int kBlocksPerMultiprocessor =
      ResidentBlocks(sizeof(Sums) > 16 || sizeof(T) > 4 ? 8 : 10, GatherTuning::kThreads);

  // Where one lane reads and writes, for one row of S in one layer.
  struct Target {
    const T* c;  // Its pack in the first row of the member of C. Beyond the width, the first pack.
    T* r;        // Its pack in the row of R. Beyond the width, null.
  };

  __device__ Target TargetOf(int32_t row, uint32_t layer) const {
    Links::Offsets offsets{0, 0};
    uint32_t panel = layer;
    if (links.members > 1 || links.repeats() > 1) {
      offsets = links.OffsetsOf(row / links.member_rows, /*repeat=*/layer / panels);
      panel %= panels;
    }
    const uint32_t width = links.width;
    const uint32_t column = (panel * groups.lanes() + groups.rank()) * kPackSize;
    return {c + int64_t{offsets.c} * width + (column < width ? column : 0),
            column < width ? r + int64_t{offsets.r + row} * width + column : nullptr};
  }

  // Reduces the terms of `count` entries from `begin` on, which an aligned run of `lanes` lanes
  // share. Each of their groups gets the sums. The whole warp must call it.
  __device__ Sums SumEntries(int64_t begin, int count, const T* c_column, int lanes) const {
    const int stride = groups.CountIn(lanes) * kInFlight;
    const int first = groups.index() * kInFlight & (stride - 1);
    const int32_t* cols = links.cols + begin + first;
    const T* scales = values + begin + first;
    const uint32_t row_bytes = links.width * sizeof(T), last_col = links.columns - 1;
    const char* column = Formed(reinterpret_cast<const char*>(c_column));

    Sums sums;
    SetToIdentity<Semiring>(sums);
    // A bad column is clamped for its load, and found afterwards as the highest one. As an unsigned
    // number, a negative column is too high as well.
    uint32_t highest_col = 0;
#pragma unroll 1
    for (int left = count - first; left > 0; left -= stride, cols += stride, scales += stride) {
      uint32_t loaded_cols[kInFlight];
      T loaded_scales[kInFlight];
      Elements linked[kInFlight];
      // `i == 0` implies `i < left`, and is there to spare the first entry that test.
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        loaded_cols[i] = i == 0 || i < left ? cols[i] : 0;
        loaded_scales[i] = i == 0 || i < left ? scales[i] : T{};
      }
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        const char* from = column + uint64_t{min(loaded_cols[i], last_col)} * row_bytes;
        linked[i] =
            i == 0 || i < left ? Elements::Load(reinterpret_cast<const T*>(from)) : Elements{};
        highest_col = max(highest_col, loaded_cols[i]);
      }
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        // Past the last entry both factors are zero, which ordinary arithmetic can add untested.
        if (kIsPlusTimes<Semiring> || i < left) {
          ReduceScaled<Semiring>(sums, Sum<T>(loaded_scales[i]), linked[i]);
        }
      }
    }
    if (!links.IsInBounds(highest_col)) sums = Poison<Sums>();
    return ReduceGroups(sums, lanes);
  }

  // Reduces the sums of the groups in each aligned run of `lanes` lanes, and gives them to all.
  __device__ Sums ReduceGroups(Sums sums, int lanes) const {
    for (int step = groups.lanes(); step < lanes; step *= 2) {
      ReducePack<Semiring>(sums, ShuffleFrom(sums, Lane() ^ step));
    }
    return sums;
  }

  // The first group in each aligned run of `lanes` lanes writes the sums to R.
  __device__ void Store(const Sums& sums, const Target& target, int lanes) const {
    if (target.r && (Lane() & (lanes - 1)) < groups.lanes()) {
      sums.template As<T>().Store(target.r);
    }
  }

  Links links;
  const T *values, *c;  // The values of S, and the elements of C.
  T* r;
  // The rest is scratch for rows of several pieces, indexed by Pieces::ScratchIndexOf.
  Sums* piece_sums;  // [pieces.scratch_size][layers][groups.lanes()]: the sums of each piece.
  // [pieces.scratch_size][layers]: at the first piece of a row, how many of its pieces are done.
  int* pieces_done;
};

template <typename Semiring, typename T, int kPackSize>
__global__ void __launch_bounds__(GatherTuning::kThreads,
                                  Gather<Semiring, T, kPackSize>::kBlocksPerMultiprocessor)
    ShortRowsKernel(const __grid_constant__ Gather<Semiring, T, kPackSize> gather) {
  const int row_lanes = 1 << gather.row_shift;
  const uint32_t layer = GridLayer();
  if (layer >= gather.layers) return;
  const int64_t row = GridThread() >> gather.row_shift;
  // Lanes beyond the last row cannot leave, because the whole warp takes part in the shuffles.
  const bool has_row = row < gather.links.tall_rows;
  const EntryRange entries = has_row ? BoundedRow(gather.links, row) : EntryRange{};
  const bool is_long = gather.pieces.IsLong(entries);
  auto target = gather.TargetOf(has_row ? row : 0, layer);
  if (!has_row) target.r = nullptr;
  if (is_long) {
    const int rank = Lane() & (row_lanes - 1);
    if (layer == 0) gather.pieces.Enter(row, entries, rank, row_lanes);
    if (rank == 0 && gather.pieces.CountIn(entries) > 1) {
      gather.pieces_done[gather.pieces.ScratchIndexOf(entries.begin) * gather.layers + layer] = 0;
    }
  }
  auto sums = gather.SumEntries(entries.begin, is_long ? 0 : entries.size(), target.c, row_lanes);
  if (kZeroesEmptyRows<Semiring> && entries.size() == 0) sums = {};
  // A long row gets poison too, which the next kernel overwrites. It stays only if malformed row
  // pointers make rows overlap, so that another row takes this one's slots in the table.
  if (is_long || entries.size() < 0) sums = Poison<decltype(sums)>();
  gather.Store(sums, target, row_lanes);
}

// A whole warp sums one piece. If the row has several, each warp leaves its sums in scratch. The
// last to finish reduces them all, in an order that does not depend on which warp that is.
template <typename Semiring, typename T, int kPackSize>
__device__ void SumPiece(const Gather<Semiring, T, kPackSize>& gather, const Piece& piece,
                         uint32_t layer) {
  const auto target = gather.TargetOf(piece.row, layer);
  auto sums = gather.SumEntries(piece.entries.begin, piece.entries.size(), target.c, kWarpSize);
  if (piece.count > 1) {
    const LaneGroups& groups = gather.groups;
    const int64_t first = gather.pieces.ScratchIndexOf(piece.entries.begin) - piece.index;
    TF_CSR_ASSERT(first >= 0 && first + piece.count <= gather.pieces.scratch_size);
    const auto sums_of = [&](int64_t index) -> auto& {
      const int64_t in_layer = (first + index) * gather.layers + layer;
      return gather.piece_sums[in_layer * groups.lanes() + groups.rank()];
    };
    if (groups.index() == 0) sums_of(piece.index) = sums;
    // The two fences ensure that a warp which sees this piece counted also sees its sums.
    __threadfence();
    __syncwarp();
    const int done_before =
        Lane() == 0 ? atomicAdd(gather.pieces_done + first * gather.layers + layer, 1) : 0;
    if (ShuffleFrom(done_before, 0) != piece.count - 1) return;
    __threadfence();
    SetToIdentity<Semiring>(sums);
    // The loads are grouped by hand, because the compiler does not do it around a maximum.
    constexpr int kInFlight = Gather<Semiring, T, kPackSize>::kInFlight;
#pragma unroll 1
    for (int index = groups.index(); index < piece.count; index += kInFlight * groups.count()) {
      decltype(sums) loaded[kInFlight];
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        loaded[i] = sums_of(min(index + i * groups.count(), piece.count - 1));
      }
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        if (index + i * groups.count() < piece.count) ReducePack<Semiring>(sums, loaded[i]);
      }
    }
    sums = gather.ReduceGroups(sums, kWarpSize);
  }
  gather.Store(sums, target, kWarpSize);
}

// Each lane looks at one slot of the table, and its warp then sums the pieces that it found, one
// after another. Neighbouring slots go to different warps, so that many share a very long row.
template <typename Semiring, typename T, int kPackSize>
__global__ void __launch_bounds__(GatherTuning::kThreads)
    LongRowsKernel(const __grid_constant__ Gather<Semiring, T, kPackSize> gather) {
  // A row's pieces are a power of two of slots apart. One warp stays idle to make the number of
  // warps odd, or those slots would all fall to a few of them.
  const int64_t warps = GridSize() / kWarpSize - 1;
  TF_CSR_ASSERT(warps % 2 == 1);
  const int64_t warp = GridThread() / kWarpSize;
  const uint32_t layer = GridLayer();
  if (warp == warps || layer >= gather.layers) return;
  for (int64_t first = warp; first < gather.pieces.slots; first += warps * kWarpSize) {
    const Piece mine = gather.pieces.At(gather.links, first + Lane() * warps);
    for (unsigned found = __ballot_sync(kAllLanes, mine.count > 0); found; found &= found - 1) {
      SumPiece(gather, ShuffleFrom(mine, __ffs(found) - 1), layer);
    }
  }
}

// Writes all of R. Neither S nor R may be empty.
template <typename Semiring, typename T, int kPackSize>
void GatherRows(const Device& device, const Links& links, const T* values, const T* c, T* r) {
  TF_CSR_ASSERT(links.width % kPackSize == 0 && links.width * sizeof(T) <= UINT32_MAX);
  using Tuning = GatherTuning;
  using Sums = typename Gather<Semiring, T, kPackSize>::Sums;
  Gather<Semiring, T, kPackSize> gather{PlanGather(device, links, links.width / kPackSize), links,
                                        values, c, r};
  // One allocation holds the sums of the pieces, their counters and the table, in that order.
  const uint32_t layers = gather.layers;
  const int64_t counters = gather.pieces.scratch_size * layers;
  const int64_t sum_bytes = counters * gather.groups.lanes() * sizeof(Sums);
  const auto scratch = Allocate<std::byte>(
      device.allocator(), sum_bytes + (counters + gather.pieces.slots) * sizeof(int32_t));
  gather.piece_sums = reinterpret_cast<Sums*>(scratch.get());
  gather.pieces_done = reinterpret_cast<int*>(scratch.get() + sum_bytes);
  gather.pieces.slot_rows = gather.pieces_done + counters;

  const int64_t row_threads = int64_t{links.tall_rows} << gather.row_shift;
  Launch(device, ShortRowsKernel<Semiring, T, kPackSize>,
         {CeilDiv<int64_t>(row_threads, Tuning::kThreads), Tuning::kThreads, 0, layers}, gather);
  // The host does not know whether there are long rows, so it launches this kernel regardless.
  const int64_t piece_warps = std::min(
      gather.pieces.slots,
      CeilDiv<int64_t>(device.multiprocessors() * Tuning::kPieceWarpsPerMultiprocessor, layers));
  Launch(device, LongRowsKernel<Semiring, T, kPackSize>,
         {CeilDiv<int64_t>(piece_warps * kWarpSize, Tuning::kThreads), Tuning::kThreads, 0, layers},
         gather);
}

}  // namespace tf_csr_ops::cuda
