// The gathering SpMM on the GPU: R = S C, where each row of R comes from one row of S. Every sum is
// formed in a fixed order.
//
// A group of lanes reads a row of C with one pack for each lane. The columns that this covers are a
// *panel*, and a wide C has several. Each layer of the grid takes one panel in one repeat of S. The
// layers run mostly one after another, so the L2 cache needs room for only one panel.
//
// The best way to divide S depends on its rows, which the host cannot see without waiting. So a
// first launch looks at them (row_analysis.cuh), and the blocks after it follow its verdict:
//
//   slab_gather.cuh   through shared memory, if S is full enough and its entries are well spread
//   even_rows.cuh     equal numbers of rows for each block, if no row is long
//   uneven_rows.cuh   equal numbers of entries, along the merge path
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/spmm/cuda/even_rows.cuh"
#include "tf_csr_ops/cc/core/spmm/cuda/slab_gather.cuh"
#include "tf_csr_ops/cc/core/spmm/cuda/uneven_rows.cuh"

namespace tf_csr_ops::cuda {

template <typename Semiring, typename T, int kPackSize>
__global__ void __launch_bounds__(GatherTuning::kThreads,
                                  GatherTuning::kBlocksPerMultiprocessor<Pack<Sum<T>, kPackSize>>)
    GatherKernel(const __grid_constant__ Gather<T, kPackSize> gather) {
  if (GridLayer() >= gather.layers) return;
  // The tile's two cuts are loaded beside the verdict, which spares it one wait for memory.
  const bool has_tile = blockIdx.x < gather.path.tiles(), loads_cut = has_tile && threadIdx.x < 2;
  const Cut cut = loads_cut ? gather.analysis.cuts[blockIdx.x + threadIdx.x] : Cut{};
  const uint32_t verdict = gather.analysis.Verdict();
  if (gather.follows_slabs && RowAnalysis::SuitsSlabs(verdict)) return;
  const GatherLane<T, kPackSize> lane(gather);
  const bool has_bad_pointers = verdict & RowAnalysis::kHasBadPointers;
  if (has_bad_pointers || !(verdict & RowAnalysis::kHasLongRow)) {
    SumEvenRows<Semiring>(gather, lane, has_bad_pointers);
  } else if (has_tile) {
    __shared__ Cut cuts[2];
    if (loads_cut) cuts[threadIdx.x] = cut;
    __syncthreads();
    TileSummer<Semiring, T, kPackSize>(gather, lane).Run(cuts);
  }
}

// Writes all of R. Neither S nor R may be empty.
template <typename Semiring, typename T, int kPackSize>
void GatherRows(const Device& device, const Links& links, const T* values, const T* c, T* r) {
  TF_CSR_ASSERT(links.width % kPackSize == 0 && links.width * sizeof(T) <= UINT32_MAX);
  using Sums = Pack<Sum<T>, kPackSize>;
  const GatherPlan plan = GatherPlanner(device, links, links.width / kPackSize).Plan();
  // Each layer needs scratch for its parts. If that would be too much, they take turns with it.
  const int64_t tiles = plan.path.tiles(), all_layers = int64_t{plan.panels} * links.repeats();
  const int64_t layer_bytes = 2 * tiles * plan.groups.lanes() * sizeof(Sums);
  const int64_t layers =
      std::clamp<int64_t>(GatherTuning::kMaxScratchBytes / layer_bytes, 1, all_layers);
  const int64_t part_bytes = layers * layer_bytes, counters = layers * tiles;
  const auto scratch =
      Allocate<std::byte>(device.allocator(), part_bytes + AnalysisBytes(plan.path, counters));

  Gather<T, kPackSize> gather{plan, links, values, c, r};
  gather.parts = reinterpret_cast<Sums*>(scratch.get());
  const auto analyse = [&](RowLimits limits) {
    gather.analysis =
        AnalyseRows(device, links, plan.path, limits, counters, scratch.get() + part_bytes);
  };
  // Slabs are compiled only for what pruned weights need, since each kernel lengthens an install.
  if constexpr (kIsPlusTimes<Semiring> && !kIsComplex<T> && kPackSize > 1) {
    if (const std::optional<SlabPlan> slabs = PlanSlabs<T>(device, links)) {
      analyse({plan.longest_even_row, slabs->most_block_entries,
               slabs->group_rows * SlabLayout<T>::kGroups});
      GatherFromSlabs(device, links, *slabs, gather.analysis, values, c, r);
      gather.follows_slabs = true;
    }
  }
  if (!gather.follows_slabs) analyse({plan.longest_even_row});

  const int64_t blocks = std::max(tiles, CeilDiv<int64_t>(links.tall_rows, plan.block_rows));
  const int shared_bytes = StagedTile<T, kPackSize>::SharedBytes(plan.path.tile_size());
  for (int64_t first = 0; first < all_layers; first += layers) {
    gather.first_layer = first;
    gather.layers = std::min(layers, all_layers - first);
    Launch(device, GatherKernel<Semiring, T, kPackSize>,
           {blocks, GatherTuning::kThreads, shared_bytes, gather.layers}, gather);
  }
}

}  // namespace tf_csr_ops::cuda
