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
// schedule. On an H200 with power-law graphs, 32 and 128 threads were both about 5% slower.
inline constexpr int kAttentionThreads = 64;

// With larger tiles, a small graph would wait longer for its longest opening. With smaller ones, a
// hub would have more pieces to merge one after another. On an H200 with 19,000 entries, tiles of
// 16 took 15% less time than tiles of 32, and about as long as tiles of 8.
inline int MinTileShift(const Device&) { return 4; }

enum class Step { kPieces, kRows };

template <typename Pass>
struct PassLayout {
  LaneGroups groups;
  uint32_t lanes_per_row;  // A group for each head.
  uint32_t panels;
  int64_t layers;
  LaneSums<Pass>* pieces;  // [layers][tiles][lanes_per_row]
};

template <typename Pass>
__global__ void __launch_bounds__(kAttentionThreads)
    AttentionKernel(const __grid_constant__ Pass pass, PassLayout<Pass> layout, Step step) {
  const Walk& walk = pass.walk;
  const LaneGroups groups = layout.groups;
  const uint32_t layer = GridLayer();
  if (layer >= layout.layers) return;
  const int64_t index = uint64_t(GridThread()) / layout.lanes_per_row;
  const uint32_t in_row = GridThread() - index * layout.lanes_per_row;
  // A lane with nothing to do gets no entries. It stays for the shuffles, unless its whole warp can
  // leave.
  Walk::Run run{};
  if (step == Step::kPieces && index < walk.tiles()) run = walk.PieceIn(index);
  if (step == Step::kRows && index < walk.tall_rows()) run = walk.Opening(index);
  const bool has_work = step == Step::kRows ? index < walk.tall_rows() : run.entries.size() > 0;
  if (!__any_sync(kAllLanes, has_work)) return;

  const uint32_t repeat = layer < layout.panels ? 0 : layer / layout.panels;
  const uint32_t quad = (layer - repeat * layout.panels) * groups.lanes() + groups.rank();
  const CellSummer<Pass> summer(
      pass, groups, {walk.PlaceOf(run.tall_row, repeat), groups.CountIn(in_row), quad * kQuadSize});
  auto sums = summer.SumEntries(run.entries);
  if (!has_work) return;
  const auto piece_in = [&](int64_t tile) -> auto& {
    return layout.pieces[(layer * walk.tiles() + tile) * layout.lanes_per_row + in_row];
  };
  if (step == Step::kPieces) {
    piece_in(index) = sums;
    return;
  }
  const EntryRange tiles = walk.TilesOfPieces(run.tall_row);
#pragma unroll 4
  for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) sums.Merge(piece_in(tile));
  summer.Finish(sums);
}

template <typename Pass>
void RunPass(const Device& device, const Pass& pass) {
  const Walk& walk = pass.walk;
  if (uint64_t{sizeof(typename Pass::Value)} * pass.widest_cell() > UINT32_MAX / pass.heads) {
    Reject("on a GPU, a row of a query, key or value must be below 4 GiB, but one has ", pass.heads,
           " heads of ", pass.widest_cell(), " elements");
  }
  const auto quads = [](int64_t size) {
    return std::max<int64_t>(CeilDiv<int64_t>(size, kQuadSize), 1);
  };
  // All passes get the same groups, so that they sum a dot product in the same order.
  const LaneGroups groups(quads(pass.widest_cell()), kBurstSize, kWarpSize);
  const uint32_t panels =
      CeilDiv<int64_t>(quads(std::max(pass.first().size, pass.second().size)), groups.lanes());
  const int64_t layers = int64_t{panels} * walk.repeats();
  const int64_t lanes_per_row = int64_t{pass.heads} * groups.lanes();
  if (lanes_per_row > INT32_MAX) Reject("on a GPU, attention cannot have ", pass.heads, " heads");
  const auto pieces =
      Allocate<LaneSums<Pass>>(device.allocator(), layers * walk.tiles() * lanes_per_row);
  const PassLayout<Pass> layout{groups, static_cast<uint32_t>(lanes_per_row), panels, layers,
                                pieces.get()};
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
