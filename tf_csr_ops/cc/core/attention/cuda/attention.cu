// Attention on the GPU. One kernel does both steps of ../pieces.h, for any pass of ../passes.h.
//
// A group of lanes takes one head of one piece or row, and neighbouring groups take neighbouring
// heads, so a warp reads adjacent memory. A cell that is wider than a warp's quads is cut into
// panels. Each layer of the grid takes one panel in one repeat.
#include <algorithm>
#include <cstdint>

#include "tf_csr_ops/cc/core/attention/cuda/cell_summer.cuh"
#include "tf_csr_ops/cc/core/attention/instantiate.h"
#include "tf_csr_ops/cc/core/device/cuda/entries.cuh"
#include "tf_csr_ops/cc/core/device/cuda/launch.cuh"

namespace tf_csr_ops::cuda {

// A larger block holds its registers until its longest row is done, and smaller ones take longer to
// schedule.
inline constexpr int kAttentionThreads = 128;

// With larger tiles, a small graph would wait longer for its longest opening. With smaller ones, a
// hub would have more pieces to merge one after another.
inline int MinTileShift(const Device&) { return 5; }

enum class Step { kPieces, kRows };

template <typename S>
struct PassLayout {
  LaneGroups groups;
  uint32_t panels;
  int64_t layers;
  LaneSums<S>* pieces;  // [layers][tiles][heads][groups.lanes()]
};

template <typename Pass>
__global__ void __launch_bounds__(kAttentionThreads)
    AttentionKernel(const __grid_constant__ Pass pass, PassLayout<typename Pass::S> layout,
                    Step step) {
  const Walk& walk = pass.walk;
  const LaneGroups groups = layout.groups;
  const int64_t lanes_per_row = int64_t{pass.heads} * groups.lanes();
  const int64_t index = GridThread() / lanes_per_row, in_row = GridThread() % lanes_per_row;
  const uint32_t layer = GridLayer();
  // A group leaves as a whole, so its shuffles never miss a lane.
  if (layer >= layout.layers || index >= (step == Step::kRows ? walk.tall_rows() : walk.tiles()))
    return;
  const Walk::Run run = step == Step::kRows ? walk.Opening(index) : walk.PieceIn(index);
  if (step == Step::kPieces && run.entries.size() == 0) return;

  const int64_t quad = int64_t{layer % layout.panels} * groups.lanes() + groups.rank();
  const CellSummer<Pass> summer(pass, groups, walk.PlaceOf(run.tall_row, layer / layout.panels),
                                /*head=*/groups.CountIn(in_row), quad * kQuadSize);
  auto sums = summer.SumEntries(run.entries);
  const auto piece_in = [&](int64_t tile) -> auto& {
    return layout.pieces[(layer * walk.tiles() + tile) * lanes_per_row + in_row];
  };
  if (step == Step::kPieces) {
    piece_in(index) = sums;
    return;
  }
  const EntryRange tiles = walk.TilesOfPieces(run.tall_row);
#pragma unroll 2
  for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) sums.Merge(piece_in(tile));
  summer.Finish(sums);
}

template <typename Pass>
void RunPass(const Device& device, const Pass& pass) {
  using S = typename Pass::S;
  const Walk& walk = pass.walk;
  // All passes get the same groups, so that they sum a dot product in the same order.
  const auto quads = [](int64_t size) {
    return std::max<int64_t>(CeilDiv<int64_t>(size, kQuadSize), 1);
  };
  const LaneGroups groups(quads(std::max(pass.query.size, pass.value.size)), 1, kWarpSize);
  const uint32_t panels =
      CeilDiv<int64_t>(quads(std::max(pass.first().size, pass.second().size)), groups.lanes());
  const int64_t layers = int64_t{panels} * walk.repeats();
  const int64_t lanes_per_row = int64_t{pass.heads} * groups.lanes();
  if (lanes_per_row > INT32_MAX) Reject("on a GPU, attention cannot have ", pass.heads, " heads");
  const auto pieces =
      Allocate<LaneSums<S>>(device.allocator(), layers * walk.tiles() * lanes_per_row);
  const PassLayout<S> layout{groups, panels, layers, pieces.get()};
  const auto launch = [&](Step step, int64_t count) {
    const int64_t blocks = CeilDiv<int64_t>(count * lanes_per_row, kAttentionThreads);
    Launch(device, AttentionKernel<Pass>, {blocks, kAttentionThreads, 0, layers}, pass, layout,
           step);
  };
  // The host does not know whether there are long rows, so it launches the first step regardless.
  launch(Step::kPieces, walk.tiles());
  launch(Step::kRows, walk.tall_rows());
}

}  // namespace tf_csr_ops::cuda

namespace tf_csr_ops {

TF_CSR_INSTANTIATE_ATTENTION(cuda::Device);

}  // namespace tf_csr_ops
