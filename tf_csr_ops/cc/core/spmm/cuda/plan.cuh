// How the gathering SpMM divides its work on the GPU. The plan follows from sizes alone, so the
// host makes it without waiting for the GPU.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/device/cuda/device.h"
#include "tf_csr_ops/cc/core/device/cuda/packs.cuh"
#include "tf_csr_ops/cc/core/spmm/cuda/pieces.cuh"
#include "tf_csr_ops/cc/core/spmm/links.h"

namespace tf_csr_ops::cuda {

// Each number of entries here is the share of one group of lanes.
struct GatherTuning {
  // The threads of a block. A larger block holds its registers until its slowest warp is done, and
  // smaller ones take longer to schedule.
  static constexpr int kThreads = 128;

  // A row gets enough groups to leave each about this many entries of an average row. With more
  // entries, rows of unequal length leave more lanes idle. With fewer, more of the time goes to
  // finding the row and reducing its groups. A group of one lane gets fewer entries, because lanes
  // that share a row read neighbouring columns and values of S.
  static constexpr int kUsualEntries = 16, kUsualEntriesOfOneLane = 8;
  // A small matrix gets more groups for each row, until a multiprocessor has kBusyThreads or a
  // group has only kMinEntries. Stopping sooner leaves the GPU idle, and going on adds only
  // overhead.
  static constexpr int kBusyThreads = 1024, kMinEntries = 2;

  // A row is long from twice the average on, but within these bounds. Higher ones let a row hold up
  // the rest of its warp for longer. Lower ones send more rows through the table of pieces.
  static constexpr int kMinLongEntries = 32, kMaxLongEntries = 256;
  // With fewer entries than it takes threads to keep the GPU busy, the time is that of the longest
  // share, so the lower bound drops. On an H200 that made skewed graphs up to 1.8 times as fast,
  // and changed nothing for even ones.
  static constexpr int kMinLongEntriesIfSmall = 8;
  // Larger pieces share a row among fewer warps. Smaller ones spend more of their time on passing
  // sums through scratch.
  static constexpr int kMinPieceEntries = 8;
  // Pieces grow to keep to this number. More would need more scratch for their sums, and fewer
  // would balance the warps less well.
  static constexpr int kMaxPiecesPerMultiprocessor = 256;
  // The size of the grid that sums pieces. A smaller one hides less latency. A larger one takes
  // longer to start, which every product pays for, whether it has long rows or not.
  static constexpr int kPieceWarpsPerMultiprocessor = 32;
};

struct GatherPlan {
  LaneGroups groups;
  uint32_t panels;  // How many it takes to cover the width.
  uint32_t layers;  // Those of the grid: one for each panel in each repeat.
  int row_shift;    // A short row gets 2^row_shift lanes, which are one or more groups.
  Pieces pieces;
};

// `packs` is the width of the dense matrices in packs.
inline GatherPlan PlanGather(const Device& device, const Links& links, int32_t packs) {
  TF_CSR_ASSERT(packs > 0 && links.nnz > 0 && links.tall_rows > 0 && links.repeats() > 0);
  using Tuning = GatherTuning;
  const LaneGroups groups(packs, 1, kWarpSize);
  const uint32_t panels = CeilDiv<int64_t>(packs, groups.lanes());
  const uint32_t layers = panels * links.repeats();
  const int64_t multiprocessors = device.multiprocessors();
  const int64_t mean_row = CeilDiv<int64_t>(links.nnz, links.tall_rows);

  // The number of groups for each row, of which `groups_shift` is the logarithm.
  const int64_t usual = CeilDiv<int64_t>(
      mean_row, packs > 1 ? Tuning::kUsualEntries : Tuning::kUsualEntriesOfOneLane);
  const int64_t most = CeilDiv<int64_t>(mean_row, Tuning::kMinEntries);
  const int64_t to_be_busy =
      multiprocessors * Tuning::kBusyThreads / links.tall_rows / layers / groups.lanes();
  const int groups_shift =
      CeilLog2(std::min<int64_t>(std::clamp(to_be_busy, usual, most), groups.count()));

  // The number of entries from which a row is long, and the number in a piece.
  const bool is_small = links.nnz * links.repeats() < multiprocessors * Tuning::kBusyThreads;
  const int64_t long_entries = std::clamp<int64_t>(
      2 * mean_row >> groups_shift,
      is_small ? Tuning::kMinLongEntriesIfSmall : Tuning::kMinLongEntries, Tuning::kMaxLongEntries);
  const int64_t long_row = long_entries << groups_shift;
  const int64_t max_pieces = multiprocessors * Tuning::kMaxPiecesPerMultiprocessor;
  const int64_t piece = std::max<int64_t>(
      {long_row, groups.count() * Tuning::kMinPieceEntries, links.nnz * layers / max_pieces});
  return {groups, panels, layers, groups_shift + CeilLog2(groups.lanes()),
          Pieces(links.nnz, CeilLog2(long_row), CeilLog2(piece))};
}

}  // namespace tf_csr_ops::cuda
