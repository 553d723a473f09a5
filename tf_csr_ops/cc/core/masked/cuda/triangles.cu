// SumTriangles on the GPU. In a first launch, each warp takes a tile of X and walks the first piece
// of its probes (probe_walk.cuh). A tile that has more pieces goes on a list, and a second launch
// deals those out evenly over the device. Under determinism both launches run twice, as
// scattered_sums.cuh explains.
#include <algorithm>
#include <array>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/device/cuda/launch.cuh"
#include "tf_csr_ops/cc/core/device/cuda/scattered_sums.cuh"
#include "tf_csr_ops/cc/core/masked/cuda/probe_walk.cuh"
#include "tf_csr_ops/cc/core/masked/triangles.h"

namespace tf_csr_ops::cuda {
namespace {

// The threads of a block. A block holds its resources until its longest tile is done, so a larger
// one idles more warps. A much smaller one would run into the limit on resident blocks.
constexpr int kThreads = 4 * kWarpSize;
// More resident warps would only evict each other's rows from the L1 cache, and have fewer
// registers each. Fewer would hide less of the latency of their loads.
constexpr int kBlocksPerMultiprocessor = 8;

// The list of the tiles that have more than one piece. Their leftover pieces, which are all but the
// first of each, are numbered consecutively.
struct Leftovers {
  // `counts` has the number of listed tiles in its high bits, and that of their leftover pieces in
  // this many low bits. One atomic so gives a tile both its position in the list and the number of
  // its first leftover piece, which keeps the list sorted by piece.
  static constexpr int kPieceBits = 41;
  // The most tasks in one pair of launches, and so the most tiles in the list. More would take more
  // scratch, and fewer would take more launches.
  static constexpr int64_t kCapacity = 1 << 22;
  static_assert(kCapacity < int64_t{1} << (64 - kPieceBits), "The tiles' count must fit its bits.");

  struct Tile {
    int64_t task;
    int64_t first_piece;  // The number of its first leftover piece.
  };

  __device__ void Append(int64_t task, int64_t pieces) const {
    const auto before = atomicAdd(counts, (1ull << kPieceBits) + pieces);
    tiles[before >> kPieceBits] = {task, PieceCount(before)};
  }

  __device__ static int64_t PieceCount(uint64_t counts) { return counts % (1ull << kPieceBits); }

  unsigned long long* counts;
  Tile* tiles;
};

// A task is a tile in one of its repeats, numbered repeat * tiles + tile. Returns the number of
// pieces that it has.
template <typename Semiring, typename T, Target kTarget, typename Reducer>
__device__ int64_t RunPiece(const TiledTriangles<T>& view, ReducedSums<Reducer> sums, int64_t task,
                            int64_t piece) {
  using Walk = ProbeWalk<Semiring, T, kTarget, Reducer>;
  __shared__ typename Walk::Record records[kThreads];
  const int32_t repeat = task < view.tiles ? 0 : task / view.tiles;
  return Walk(view, sums, records + (threadIdx.x - Lane()))
      .Run(task - repeat * view.tiles, repeat, piece);
}

template <typename Semiring, typename T, Target kTarget, typename Reducer>
__global__ void __launch_bounds__(kThreads, kBlocksPerMultiprocessor)
    FirstPiecesKernel(const __grid_constant__ TiledTriangles<T> view, ReducedSums<Reducer> sums,
                      int64_t first_task, int64_t end_task, const Leftovers leftovers) {
  const int64_t task = first_task + GridThread() / kWarpSize;
  if (task >= end_task) return;
  const int64_t pieces = RunPiece<Semiring, T, kTarget>(view, sums, task, 0);
  if (pieces > 1 && Lane() == 0) leftovers.Append(task, pieces - 1);
}

template <typename Semiring, typename T, Target kTarget, typename Reducer>
__global__ void __launch_bounds__(kThreads, kBlocksPerMultiprocessor)
    LeftoverPiecesKernel(const __grid_constant__ TiledTriangles<T> view, ReducedSums<Reducer> sums,
                         const Leftovers leftovers) {
  const int32_t listed = *leftovers.counts >> Leftovers::kPieceBits;
  const int64_t pieces = Leftovers::PieceCount(*leftovers.counts);
  for (int64_t piece = GridThread() / kWarpSize; piece < pieces; piece += GridSize() / kWarpSize) {
    const int32_t next = PartitionPoint(
        1, listed, [&](int32_t i) { return leftovers.tiles[i].first_piece <= piece; });
    const Leftovers::Tile tile = leftovers.tiles[next - 1];
    TF_CSR_ASSERT(tile.first_piece <= piece);
    RunPiece<Semiring, T, kTarget>(view, sums, tile.task, 1 + piece - tile.first_piece);
  }
}

template <typename Semiring, typename T, Target kTarget, typename Reducer>
void WalkAllTiles(const Device& device, const TiledTriangles<T>& view, ReducedSums<Reducer> sums) {
  const int64_t tasks = view.tiles * view.pairing.repeats();
  const auto counts = Allocate<unsigned long long>(device.allocator(), 1);
  const auto tiles =
      Allocate<Leftovers::Tile>(device.allocator(), std::min(tasks, Leftovers::kCapacity));
  const Leftovers leftovers{counts.get(), tiles.get()};
  for (int64_t first = 0; first < tasks; first += Leftovers::kCapacity) {
    const int64_t count = std::min(tasks - first, Leftovers::kCapacity);
    device.Zero(counts.get(), sizeof(counts[0]));
    Launch(device, FirstPiecesKernel<Semiring, T, kTarget, Reducer>,
           {CeilDiv<int64_t>(count * kWarpSize, kThreads), kThreads}, view, sums, first,
           first + count, leftovers);
    Launch(device, LeftoverPiecesKernel<Semiring, T, kTarget, Reducer>,
           {device.multiprocessors() * kBlocksPerMultiprocessor, kThreads}, view, sums, leftovers);
  }
}

// A bound on the number of terms in one sum of `target`. Each has an index that the target lacks,
// which takes `indices` values, and an entry of each of the other two matrices.
int64_t MaxTerms(const Csr& target, int32_t indices, const Csr& one, const Csr& other) {
  const auto repeats = [](const Csr& own, const Csr& a, const Csr& b) -> int64_t {
    return Pairing(own.shape, a.shape, b.shape).repeats();
  };
  const auto uses = [&](const Csr& own, const Csr& a, const Csr& b) {
    return static_cast<double>(own.nnz) * repeats(own, a, b);  // An integer could overflow.
  };
  return std::min({static_cast<double>(indices * repeats(target, one, other)),
                   uses(one, target, other), uses(other, target, one)});
}

int64_t MaxTerms(const Triangles& triangles) {
  const auto& [x, y, z, target, semiring] = triangles;
  if (target == Target::kZ) return MaxTerms(z, x.shape.cols(), x, y);
  return std::max(target == Target::kY ? 0 : MaxTerms(x, y.shape.cols(), y, z),
                  target == Target::kX ? 0 : MaxTerms(y, x.shape.rows(), x, z));
}

}  // namespace

TriangleCosts CostsOfTriangles(const Device&) {
  return {/*per_entry_of_x=*/3,
          /*per_entry_of_z=*/0,
          /*per_search=*/1,
          /*per_transpose=*/1e7,
          /*per_transposed_entry=*/16};
}

void SumTriangles(const Device& device, const Triangles& triangles, bool deterministic,
                  TriangleSums<void> untyped_sums) {
  TF_CSR_ASSERT(triangles.AreFitToWalk());
  const Array<int32_t> tile_rows = FindTileRows(device, triangles.x);
  const RowBitmaps z_bitmaps(device, triangles.z);
  const int64_t max_terms = deterministic ? MaxTerms(triangles) : 0;
  VisitDType(triangles.x.dtype, [&](auto zero) {
    using T = decltype(zero);
    const TiledTriangles<T> view(triangles, tile_rows.get(), z_bitmaps.view());
    const auto sums = untyped_sums.As<Sum<T>>();
    VisitSemiringAndTarget<T>(triangles, [&](auto semiring, auto target) {
      using Semiring = decltype(semiring);
      constexpr Target kTarget = decltype(target)::value;
      const std::array<SumArray<Sum<T>>, 3> results{
          {{sums.x, kSumsX<kTarget> ? triangles.x.nnz : 0},
           {sums.y, kSumsY<kTarget> ? triangles.y.nnz : 0},
           {sums.z, kSumsZ<kTarget> ? triangles.z.nnz : 0}}};
      const auto walk = [&](auto reducer, auto arrays) {
        const ReducedSums<decltype(reducer)> reduced{{arrays[0], arrays[1], arrays[2]}, reducer};
        WalkAllTiles<Semiring, T, decltype(target)::value>(device, view, reduced);
      };
      ReduceScattered<Semiring>(device, results, deterministic, max_terms, walk);
    });
  });
}

}  // namespace tf_csr_ops::cuda
