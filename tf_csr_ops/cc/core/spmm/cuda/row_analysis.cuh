// The first launch of the gathering SpMM. One pass over the row pointers checks them, finds out
// how evenly the entries are spread, and cuts the merge path in case it is needed.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tf_csr_ops/cc/core/device/cuda/launch.cuh"
#include "tf_csr_ops/cc/core/device/cuda/warp.cuh"
#include "tf_csr_ops/cc/core/spmm/cuda/merge_path.cuh"

namespace tf_csr_ops::cuda {

// What the analysis compares the rows with.
struct RowLimits {
  int64_t longest_even_row;
  // Any `window_rows` consecutive rows are *crowded* if they have more entries than this. With a
  // window of no rows, that is not looked at.
  int64_t most_window_entries;
  int32_t window_rows;
};

// Where the analysis leaves its results.
struct RowAnalysis {
  // The bits of a verdict.
  static constexpr uint32_t kHasLongRow = 1, kIsCrowded = 2, kHasBadPointers = 4;
  // Each block writes a verdict of its own, so no launch is needed to clear a common one. They are
  // bytes, and there are so few that a warp reads them all with one load.
  static constexpr int kBlocksPerWord = sizeof(uint32_t), kMaxBlocks = kWarpSize * kBlocksPerWord;

  // The verdict on all rows. The whole warp must call it.
  __device__ uint32_t Verdict() const {
    uint32_t bytes = WarpOr(Lane() < words ? verdicts[Lane()] : 0);
    bytes |= bytes >> 16;
    return (bytes | bytes >> 8) & 0xff;
  }

  __device__ static bool SuitsSlabs(uint32_t verdict) {
    return (verdict & (kIsCrowded | kHasBadPointers)) == 0;
  }

  Cut* cuts;  // [tiles + 1]. They mean nothing if the pointers are bad.
  // [counters]: zeros, with which the next launch counts the finished parts of its split rows.
  uint32_t* finished_parts;
  uint32_t* verdicts;  // [words]
  int64_t counters;
  int words;
};

// Writes the cuts that fall in each lane's row. The whole warp must call it.
__device__ inline void WriteCuts(const MergePath& path, bool has_row, int32_t row,
                                 EntryRange entries, Cut* cuts) {
  const auto write = [&](int32_t row, EntryRange entries, int first, int step) {
    const EntryRange tiles = path.TilesStartingIn(row, entries);
#pragma unroll 1
    for (int64_t tile = tiles.begin + first; tile < tiles.end; tile += step) {
      cuts[tile] = path.CutBefore(tile, row, entries);
    }
  };
  // The whole warp helps with a hub, which may have thousands of cuts.
  const bool is_hub = has_row && entries.size() > kWarpSize / 4 * path.tile_size();
  if (has_row && !is_hub) write(row, entries, 0, 1);
  for (unsigned hubs = __ballot_sync(kAllLanes, is_hub); hubs != 0; hubs &= hubs - 1) {
    const int lane = LowestBit(hubs);
    write(ShuffleFrom(row, lane), ShuffleFrom(entries, lane), Lane(), kWarpSize);
  }
}

inline constexpr int kMaxAnalysisThreads = 1024;

// It is static because it is no template, and defined in a header.
static __global__ void __launch_bounds__(kMaxAnalysisThreads)
    AnalyseRowsKernel(const int64_t* __restrict__ row_pointers, int32_t rows, int64_t nnz,
                      MergePath path, RowLimits limits, RowAnalysis analysis) {
  constexpr int kInFlight = 4;  // The grid is small, so each thread needs several loads under way.
  bool is_bad = false, is_long = false, is_crowded = false;
  if (GridThread() == 0) {
    is_bad = row_pointers[0] != 0 || row_pointers[rows] != nnz;
    analysis.cuts[path.tiles()] = {nnz, rows};
  }
  for (int64_t i = GridThread(); i < analysis.counters; i += GridSize()) {
    analysis.finished_parts[i] = 0;
  }
  for (int64_t first = GridThread(); first - Lane() < rows; first += kInFlight * GridSize()) {
    EntryRange loaded[kInFlight];
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      const int64_t row = first + i * GridSize();
      loaded[i] = row < rows ? EntryRange{row_pointers[row], row_pointers[row + 1]} : EntryRange{};
    }
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      const int64_t row = first + i * GridSize();
      const EntryRange entries = loaded[i];
      is_bad |= entries.begin < 0 || entries.begin > entries.end || entries.end > nnz;
      if (__all_sync(kAllLanes, row >= rows) || __any_sync(kAllLanes, is_bad)) break;
      is_long |= entries.size() > limits.longest_even_row;
      if (limits.window_rows > 0 && row < rows) {
        const int64_t window_end = row_pointers[min(row + limits.window_rows, int64_t{rows})];
        is_crowded |= window_end > entries.begin + limits.most_window_entries;
      }
      WriteCuts(path, row < rows, row, entries, analysis.cuts);
    }
  }
  const uint8_t verdict = (__syncthreads_or(is_long) ? RowAnalysis::kHasLongRow : 0) |
                          (__syncthreads_or(is_crowded) ? RowAnalysis::kIsCrowded : 0) |
                          (__syncthreads_or(is_bad) ? RowAnalysis::kHasBadPointers : 0);
  if (threadIdx.x == 0) reinterpret_cast<uint8_t*>(analysis.verdicts)[blockIdx.x] = verdict;
}

// The bytes that AnalyseRows needs for its results.
inline int64_t AnalysisBytes(const MergePath& path, int64_t counters) {
  return (path.tiles() + 1) * sizeof(Cut) + counters * sizeof(uint32_t) + RowAnalysis::kMaxBlocks;
}

// Launches the analysis. `memory` must be aligned for a Cut.
inline RowAnalysis AnalyseRows(const Device& device, const Links& links, const MergePath& path,
                               RowLimits limits, int64_t counters, void* memory) {
  RowAnalysis analysis;
  analysis.cuts = static_cast<Cut*>(memory);
  analysis.finished_parts = reinterpret_cast<uint32_t*>(analysis.cuts + path.tiles() + 1);
  analysis.verdicts = analysis.finished_parts + counters;
  analysis.counters = counters;
  // A small matrix gets small blocks, which spread it over more multiprocessors.
  const int64_t work = std::max<int64_t>(links.tall_rows, counters);
  const int threads =
      work > RowAnalysis::kMaxBlocks * kBlockSize ? kMaxAnalysisThreads : kBlockSize;
  analysis.words =
      std::min<int64_t>(CeilDiv<int64_t>(work, threads * RowAnalysis::kBlocksPerWord), kWarpSize);
  Launch(device, AnalyseRowsKernel, {analysis.words * RowAnalysis::kBlocksPerWord, threads},
         links.row_pointers, links.tall_rows, links.nnz, path, limits, analysis);
  return analysis;
}

}  // namespace tf_csr_ops::cuda
