// How the gathering SpMM divides its work on the GPU, for even rows and for uneven ones. The plan
// follows from sizes alone, so the host makes it without waiting for the GPU.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/device/cuda/bursts.cuh"
#include "tf_csr_ops/cc/core/device/cuda/launch.cuh"
#include "tf_csr_ops/cc/core/spmm/cuda/merge_path.cuh"

namespace tf_csr_ops::cuda {

// These were measured on an H100, in float32 at widths of 1 to 256, on meshes, uniform matrices and
// power-law graphs of 19 thousand to 23 million entries.
struct GatherTuning {
  // A larger block would wait longer at its barriers, and smaller ones take longer to schedule.
  static constexpr int kThreads = 128;
  // With 12 blocks, registers spill. With 8, fewer warps hide the wait for memory, which cost up to
  // a tenth. Wider sums need the registers that 8 leave.
  static constexpr int kUsualBlocks = 10;
  template <typename Sums>
  static constexpr int kBlocksPerMultiprocessor = ResidentBlocks(
      sizeof(Sums) > 16 || sizeof(Sums::elements[0]) > 4 ? 8 : kUsualBlocks, kThreads);

  // An even row gets enough groups to leave each about this many entries. With more entries, rows
  // of unequal length leave more lanes idle. With fewer, more of the time goes to finding the row
  // and reducing its groups. A group of one lane gets fewer entries, because lanes that share a row
  // read neighbouring columns and values of S.
  static constexpr int kUsualEntries = 16, kUsualEntriesOfOneLane = 8;
  // A small matrix gets more groups for each row, until the GPU is full or a group has only this
  // many entries.
  static constexpr int kMinEntries = 2;
  // A block of even rows takes up to this many rounds of them, one after another. With more, the
  // rows in progress lie further apart and share less of the cache: 21 made a stencil 30% slower.
  static constexpr int kMaxRounds = 8;

  // A tile costs its block a few microseconds, whatever its size, so narrow rows need large ones.
  // But the shared memory of a tile is taken from the L1 cache, and the last blocks run alone.
  static constexpr int kMaxTileItems = 1024, kMinLargeTileItems = 256;
  // A small product gets tiles of up to this size, if all its blocks can then run at once.
  static constexpr int kMaxTileItemsInOneWave = 512, kMinTileItems = 64;
  // The scratch for split rows, unless one layer needs more. Less would make more launches.
  static constexpr int64_t kMaxScratchBytes = 32 << 20;
};

struct GatherPlan {
  LaneGroups groups;
  uint32_t panels;           // How many it takes to cover the width.
  int64_t longest_even_row;  // If any row has more entries, all rows take the merge path.
  int row_shift;             // An even row gets 2^row_shift lanes, which are one or more groups.
  int32_t block_rows;        // The even rows that a block takes.
  MergePath path;
};

class GatherPlanner {
 public:
  // `packs` is the width of the dense matrices in packs.
  GatherPlanner(const Device& device, const Links& links, int32_t packs)
      : links_(links),
        groups_(packs, 1, kWarpSize),
        panels_(CeilDiv<int64_t>(packs, groups_.lanes())),
        layers_(double{1} * panels_ * links.repeats()),
        resident_blocks_(device.multiprocessors() * Tuning::kUsualBlocks),
        mean_row_(CeilDiv<int64_t>(links.nnz, links.tall_rows)) {
    TF_CSR_ASSERT(packs > 0 && links.nnz > 0 && links.tall_rows > 0 && links.repeats() > 0);
  }

  GatherPlan Plan() const {
    const MergePath path(links_, CeilLog2(TileItems()));
    const int row_shift = CeilLog2(GroupsOfEvenRow()) + CeilLog2(groups_.lanes());
    return {groups_, panels_, LongestEvenRow(row_shift), row_shift, BlockRows(row_shift, path),
            path};
  }

 private:
  using Tuning = GatherTuning;

  // The share of each block that can run at once, if each layer has `count` things to do.
  double PerResidentBlock(int64_t count) const { return count * layers_ / resident_blocks_; }

  int GroupsOfEvenRow() const {
    const int64_t usual = CeilDiv<int64_t>(
        mean_row_, groups_.lanes() > 1 ? Tuning::kUsualEntries : Tuning::kUsualEntriesOfOneLane);
    const int64_t most = CeilDiv<int64_t>(mean_row_, Tuning::kMinEntries);
    const int64_t to_fill = Tuning::kThreads / groups_.lanes() / PerResidentBlock(links_.tall_rows);
    return std::min<int64_t>(std::clamp(to_fill, usual, most), groups_.count());
  }

  // A row must not hold up its block for long. Nor may its lanes need much longer for it than the
  // whole GPU would for all rows, as they do if the rows are few. The floors of 16 and 32 entries
  // are about what a block can sum in the time that a tile would add.
  int64_t LongestEvenRow(int row_shift) const {
    const double fair_share = PerResidentBlock(links_.nnz) / (Tuning::kThreads >> row_shift);
    const int64_t groups = (1 << row_shift) / groups_.lanes();
    return std::min<double>(
        {4.0 * mean_row_ + 16, std::max(2 * fair_share, 32.0 * groups), INT32_MAX});
  }

  // Both ways share one grid, so this aims at as many blocks as there are tiles. But it leaves
  // enough blocks to fill the GPU twice.
  int32_t BlockRows(int row_shift, const MergePath& path) const {
    const int round_rows = Tuning::kThreads >> row_shift;
    const int64_t rounds = CeilDiv<int64_t>(links_.tall_rows, round_rows);
    const double wanted = std::min<double>(rounds / path.tiles(), PerResidentBlock(rounds) / 2);
    return round_rows * static_cast<int>(std::clamp<double>(wanted, 1, Tuning::kMaxRounds));
  }

  int TileItems() const {
    const int block_groups = Tuning::kThreads / groups_.lanes();
    const double in_one_wave = PerResidentBlock(MergePath::ItemsOf(links_));
    if (in_one_wave <= Tuning::kMaxTileItemsInOneWave) {
      return std::max<int>({int(in_one_wave), block_groups * kBurstSize, Tuning::kMinTileItems});
    }
    // Each group gets 64 entries. And a tile should hold several rows, so that few are split.
    const int64_t wanted = std::max<int64_t>(64 * block_groups, 8 * mean_row_);
    return std::clamp<int64_t>(wanted, Tuning::kMinLargeTileItems, Tuning::kMaxTileItems);
  }

  const Links& links_;
  LaneGroups groups_;
  uint32_t panels_;
  double layers_;
  int resident_blocks_;
  int64_t mean_row_;
};

}  // namespace tf_csr_ops::cuda
