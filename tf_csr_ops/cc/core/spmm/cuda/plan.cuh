// How the gathering SpMM divides its work. It follows from sizes alone, which the host knows.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tf_csr_ops/cc/core/device/cuda/device.h"
#include "tf_csr_ops/cc/core/device/cuda/packs.cuh"
#include "tf_csr_ops/cc/core/spmm/cuda/pieces.cuh"
#include "tf_csr_ops/cc/core/spmm/links.h"

namespace tf_csr_ops::cuda {

// Numbers of entries are for each group of lanes.
struct GatherTuning {
  static constexpr int kThreads = 128;
  // Of an average row, unless that leaves a multiprocessor with fewer than kBusyThreads.
  static constexpr int kUsualEntries = 16, kUsualEntriesOfOneLane = 8, kMinEntries = 2;
  static constexpr int kBusyThreads = 1024;
  // From here on a row would hold up its warp, and is long. That is later if most rows are so.
  static constexpr int kLongEntries = 32, kLongEntriesAmongEquals = 256;
  static constexpr int kMinPieceEntries = 8;
  // Pieces grow to keep to this number, since each has room for its sums.
  static constexpr int kMaxPiecesPerMultiprocessor = 256;
  static constexpr int kPieceWarpsPerMultiprocessor = 32;
};

struct GatherPlan {
  LaneGroups groups;
  uint32_t panels, slices;
  int team_shift;  // A short row has 2^team_shift lanes.
  Pieces pieces;
};

inline GatherPlan PlanGather(const Device& device, const Links& links, int32_t packs) {
  using Tuning = GatherTuning;
  const LaneGroups groups(packs, 1, kWarpSize);
  const uint32_t panels = CeilDiv<int64_t>(packs, groups.lanes());
  const uint32_t slices = panels * links.repeats();
  const int64_t multiprocessors = device.multiprocessors();
  const int64_t mean_row = CeilDiv<int64_t>(links.nnz, links.tall_rows);

  const int64_t usual = CeilDiv<int64_t>(
      mean_row, packs > 1 ? Tuning::kUsualEntries : Tuning::kUsualEntriesOfOneLane);
  const int64_t most = CeilDiv<int64_t>(mean_row, Tuning::kMinEntries);
  const int64_t to_be_busy =
      multiprocessors * Tuning::kBusyThreads / links.tall_rows / slices / groups.lanes();
  const int groups_shift =
      CeilLog2(std::min<int64_t>(std::clamp(to_be_busy, usual, most), groups.count()));

  const int64_t long_entries = std::clamp<int64_t>(
      2 * mean_row >> groups_shift, Tuning::kLongEntries, Tuning::kLongEntriesAmongEquals);
  const int64_t long_row = long_entries << groups_shift;
  const int64_t max_pieces = multiprocessors * Tuning::kMaxPiecesPerMultiprocessor;
  const int64_t piece = std::max<int64_t>(
      {long_row, groups.count() * Tuning::kMinPieceEntries, links.nnz * slices / max_pieces});
  return {groups, panels, slices, groups_shift + CeilLog2(groups.lanes()),
          Pieces(links.nnz, CeilLog2(long_row), CeilLog2(piece))};
}

}  // namespace tf_csr_ops::cuda
