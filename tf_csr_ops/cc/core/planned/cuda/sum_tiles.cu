// The planned product on the GPU. A group of lanes sums a tile in shared memory. The terms of one
// run have distinct places, and the group adds one run at a time, so it needs no atomics and the
// order of each sum is fixed. Where runs are short, two groups share a tile. Each takes half of the
// runs, and they add in turn.
//
// A tile with very many runs is shared out. The list of all runs is cut into stretches of one size.
// A tile's *opening* is its runs up to the first stretch that starts a whole stretch's length or
// more into the tile. For most tiles that is all of them. Each further stretch holds a *piece* of
// the tile. A first launch sums the openings into the product and the pieces into scratch. A second
// adds each tile's pieces to the product, in order.
#include <algorithm>
#include <cstdint>

#include "tf_csr_ops/cc/core/device/cuda/launch.cuh"
#include "tf_csr_ops/cc/core/planned/cuda/run_bursts.cuh"

namespace tf_csr_ops::cuda {
namespace {

// Shared memory limits the resident blocks, and small ones leave less of it unused.
constexpr int kThreads = 64;
// A group starts the loads of this many runs together. Shared memory leaves room for few warps, so
// each needs many loads in flight. On an H200, four made short runs up to a fifth slower, and a
// power-law graph an eighth faster.
constexpr int kRunsInFlight = 8;
// The distance between two groups' sums. The padding moves equal places to different banks.
constexpr int kSumsStride = kPlanTileSize + 8;

__device__ void PrefetchToL2(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" : : "l"(address));
}

template <typename T, int kSharers>
struct TileProduct {
  using Sums = Pack<T, kMaxPackBytes / sizeof(T)>;
  static constexpr int kPacksInTile = kPlanTileSize * sizeof(T) / kMaxPackBytes;

  // Which of the kSharers groups of its tile this one is.
  __device__ int sharer() const { return groups.CountIn(Lane()) % kSharers; }
  __device__ int lanes_of_tile() const { return kSharers * groups.lanes(); }
  __device__ int rank_in_tile() const { return Lane() & (lanes_of_tile() - 1); }

  // The stretches that hold a tile's pieces. The range has no positive size if there are none.
  __device__ EntryRange StretchesOf(EntryRange tile_runs) const {
    const int64_t round_up = (1 << stretch_shift) - 1;
    return {((tile_runs.begin + round_up) >> stretch_shift) + 1,
            (tile_runs.end + round_up) >> stretch_shift};
  }

  __device__ EntryRange OpeningOf(uint32_t tile) const {
    const EntryRange all = runs.RunsOf(tile);
    return {all.begin, min(all.end, StretchesOf(all).begin << stretch_shift)};
  }

  // It is empty if the stretch holds no piece.
  __device__ EntryRange PieceIn(int64_t stretch) const {
    const int64_t begin = stretch << stretch_shift;
    if (begin >= runs.count || runs.runs[begin].tile >= runs.tiles) return {};
    const EntryRange all = runs.RunsOf(runs.runs[begin].tile);
    if (stretch < StretchesOf(all).begin || begin >= all.end) return {};
    return {begin, min(all.end, begin + (1 << stretch_shift))};
  }

  // Adds the terms of some runs to a tile's sums. The whole warp must call it.
  __device__ void AddRuns(uint32_t begin, uint32_t end, T* sums) const {
    const int lanes = groups.lanes(), first_lane = groups.FirstLaneOf(Lane());
    // A lane loads its run two turns ahead, and fetches that run's data one turn ahead. On an H200
    // that saved short runs up to a fifth of their time.
    SizedRun next = CheckedRun(runs, begin + groups.rank(), end);
    SizedRun after_next = CheckedRun(runs, begin + lanes + groups.rank(), end);
#pragma unroll 1
    for (; __any_sync(kAllLanes, begin < end); begin += lanes) {
      const SizedRun own = next;
      const T scale = own.size > 0 ? a[own.in_a] : T{};
      next = after_next;
      if (next.size > 0) {
        PrefetchToL2(runs.places + next.first_term);
        PrefetchToL2(b + next.first_in_b);
        PrefetchToL2(a + next.in_a);
      }
      after_next = CheckedRun(runs, begin + 2 * lanes + groups.rank(), end);
#pragma unroll 1
      for (int i = 0; i < lanes && __any_sync(kAllLanes, begin + i < end); i += kRunsInFlight) {
        AddBurst(own, scale, first_lane + i, sums);
      }
    }
  }

  __device__ void AddBurst(const SizedRun& own, T scale, int first_lane, T* sums) const {
    const RunBurst<kRunsInFlight> burst(own, first_lane);
#pragma unroll 1
    for (uint32_t term = groups.rank(); __any_sync(kAllLanes, term < burst.longest);
         term += groups.lanes()) {
      uint32_t places[kRunsInFlight];
      T factors[kRunsInFlight];
      burst.LoadPlaces(runs, term, places);
      burst.LoadFactors(b, term, factors);
      __syncwarp();  // Without it, the compiler starts the last loads only after the first sum.
#pragma unroll
      for (int i = 0; i < kRunsInFlight; ++i) {
        const T value = ShuffleFrom(scale, first_lane + i) * factors[i];
#pragma unroll
        for (int turn = 0; turn < kSharers; ++turn) {
          if (places[i] < kPlanTileSize && turn == sharer()) sums[places[i]] += value;
          __syncwarp();
        }
      }
    }
  }

  // Calls visit(pack) on the lane's share of a tile's packs.
  template <typename Visit>
  __device__ void ForEachPack(Visit visit) const {
#pragma unroll 4
    for (int pack = rank_in_tile(); pack < kPacksInTile; pack += lanes_of_tile()) visit(pack);
  }

  RunList runs;
  LaneGroups groups;
  int stretch_shift;  // A stretch has 2^stretch_shift runs.
  uint32_t stretches;
  const T *a, *b;
  T* product;
  bool is_product_aligned;  // Whether it can be written in packs.
  T* pieces;                // [stretches][kPlanTileSize]
};

// The first groups take a stretch each, because pieces are the longest work. The others take a
// tile.
template <typename T, int kSharers>
__global__ void __launch_bounds__(kThreads)
    SumTilesKernel(const __grid_constant__ TileProduct<T, kSharers> job) {
  using Sums = typename TileProduct<T, kSharers>::Sums;
  extern __shared__ int4 shared[];
  T* sums = reinterpret_cast<T*>(shared) + job.groups.CountIn(threadIdx.x) / kSharers * kSumsStride;
  Sums* packs = reinterpret_cast<Sums*>(sums);

  const int64_t stretch = job.groups.CountIn(GridThread()) / kSharers,
                tile = stretch - job.stretches;
  const bool has_tile = 0 <= tile && tile < job.runs.tiles;
  const EntryRange range = has_tile ? job.OpeningOf(tile) : job.PieceIn(stretch);
  const bool has_work = has_tile || range.size() > 0;
  if (!__any_sync(kAllLanes, has_work)) return;

  job.ForEachPack([&](int pack) { packs[pack] = {}; });
  __syncwarp();
  const uint32_t share = CeilDiv<uint32_t>(range.size(), kSharers),
                 first = range.begin + job.sharer() * share;
  job.AddRuns(first, min(int64_t{first} + share, range.end), sums);
  __syncwarp();
  if (!has_work) return;

  T* to = has_tile ? job.product + tile * kPlanTileSize : job.pieces + stretch * kPlanTileSize;
  const uint32_t size = has_tile ? job.runs.SizeOfTile(tile) : kPlanTileSize;
  if (size == kPlanTileSize && job.is_product_aligned) {
    job.ForEachPack([&](int pack) { reinterpret_cast<Sums*>(to)[pack] = packs[pack]; });
  } else {
    for (uint32_t i = job.rank_in_tile(); i < size; i += job.lanes_of_tile()) to[i] = sums[i];
  }
}

// Each block looks at some stretches, one for each lane, and finishes the tiles whose first piece
// is among them.
template <typename T, int kSharers>
__global__ void __launch_bounds__(kPlanTileSize)
    AddPiecesKernel(const __grid_constant__ TileProduct<T, kSharers> job) {
  const int64_t stretch = blockIdx.x + int64_t{gridDim.x} * Lane();
  const EntryRange piece = job.PieceIn(stretch);
  const uint32_t own_tile = piece.size() > 0 ? job.runs.runs[piece.begin].tile : 0;
  const EntryRange own_pieces = job.StretchesOf(job.runs.RunsOf(own_tile));
  const bool is_first = piece.size() > 0 && stretch == own_pieces.begin;
  for (unsigned firsts = __ballot_sync(kAllLanes, is_first); firsts; firsts &= firsts - 1) {
    const int64_t tile = ShuffleFrom(own_tile, __ffs(firsts) - 1);
    const EntryRange pieces = ShuffleFrom(own_pieces, __ffs(firsts) - 1);
    if (threadIdx.x >= job.runs.SizeOfTile(tile)) continue;
    T sum = job.product[tile * kPlanTileSize + threadIdx.x];
#pragma unroll 16
    for (int64_t i = pieces.begin; i < pieces.end; ++i) {
      sum += job.pieces[i * kPlanTileSize + threadIdx.x];
    }
    job.product[tile * kPlanTileSize + threadIdx.x] = sum;
  }
}

// Shorter stretches share out a heavy tile better, but need more scratch, and each piece must be
// cleared, written and read.
int StretchShift(const Device& device, const RunList& runs) {
  constexpr int kMinShift = 6, kMaxStretchesPerMultiprocessor = 256;
  const int64_t max_stretches = device.multiprocessors() * kMaxStretchesPerMultiprocessor;
  return std::max(kMinShift, CeilLog2(runs.count / max_stretches));
}

template <typename T, int kSharers>
void SumTilesAs(const Device& device, const RunList& runs, LaneGroups groups, const T* a,
                const T* b, T* product) {
  using Job = TileProduct<T, kSharers>;
  const int shift = StretchShift(device, runs);
  const uint32_t stretches = CeilDiv<int64_t>(runs.count, 1 << shift);
  const auto pieces = Allocate<T>(device.allocator(), int64_t{stretches} * kPlanTileSize);
  const Job job{runs, groups, shift, stretches, a, b, product, AreAligned({product}), pieces.get()};
  const int tiles_in_block = kThreads / groups.lanes() / kSharers;
  const int shared_bytes = tiles_in_block * kSumsStride * sizeof(T);
  const int64_t blocks = CeilDiv<int64_t>(int64_t{stretches} + runs.tiles, tiles_in_block);
  Launch(device, SumTilesKernel<T, kSharers>, Grid{blocks, kThreads, shared_bytes}, job);
  // The host does not know whether there are pieces, so it launches this regardless.
  const int64_t finishers =
      std::max<int64_t>(CeilDiv<int64_t>(stretches, kWarpSize),
                        std::min<int64_t>(stretches, 4 * device.multiprocessors()));
  Launch(device, AddPiecesKernel<T, kSharers>, {finishers, kPlanTileSize}, job);
}

}  // namespace

void SumTiles(const Device& device, const RunList& runs, const PlannedSum& sum) {
  VisitPlannedDType(sum.dtype, [&](auto zero) {
    using T = decltype(zero);
    // With fewer lanes for a group, a warp's sums would take more than 8 KiB.
    const LaneGroups groups = GroupsFor(runs, /*min_lanes=*/2 * sizeof(T));
    // Sharing leaves more room for warps and for the L1 cache. On an H100 it saved groups of 8
    // lanes up to a sixth of their time, and cost those of 16 as much or more.
    const auto sum_as = groups.lanes() <= 8 ? SumTilesAs<T, 2> : SumTilesAs<T, 1>;
    sum_as(device, runs, groups, static_cast<const T*>(sum.x), static_cast<const T*>(sum.y),
           static_cast<T*>(sum.result));
  });
}

}  // namespace tf_csr_ops::cuda
