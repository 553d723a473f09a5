// The gathering SpMM for a fairly full S, such as pruned weights, and a wide C.
//
// There, many rows of S link the same row of C, and the other kernel would fetch it from the L2
// cache for each of them. Here a block takes up to 256 rows of S and one panel of C, and keeps all
// their sums in registers. It goes down the panel in *slabs* of rows, each of which it copies to
// shared memory once, while it works on the slab before. So the speed is that of shared memory.
//
// A group of lanes has a few rows of S, and walks each as far as the slab reaches. That relies on
// ascending columns only for speed: entries that are left at the end are read from global memory.
#pragma once

#include <cuda_pipeline_primitives.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>

#include "tf_csr_ops/cc/core/device/cuda/launch.cuh"
#include "tf_csr_ops/cc/core/spmm/cuda/row_analysis.cuh"
#include "tf_csr_ops/cc/core/spmm/cuda/slab_row.cuh"

namespace tf_csr_ops::cuda {

// The blocks go through the rows of each member in turn. Each layer of the grid takes one panel in
// one repeat.
struct SlabPlan {
  uint32_t panels;
  uint32_t member_blocks;  // The blocks that one member of S takes.
  int group_rows;          // The rows of S that a group takes.
  uint32_t slab_rows;      // The rows of C in a slab.
  // Beyond this many entries, one block would take longer than all the tiles of uneven_rows.cuh.
  int64_t most_block_entries;
};

// The block's two slabs in shared memory. One is being copied while the other is being read.
template <typename T>
class Slabs {
 public:
  using Layout = SlabLayout<T>;
  using Elements = typename Layout::Elements;

  // `panel` is the panel's first element in C, and `packs` are left from there to the row's end.
  __device__ Slabs(const Links& links, uint32_t slab_rows, const T* panel, int packs)
      : links_(links), slab_rows_(slab_rows), panel_(panel), packs_(packs) {}

  __device__ uint32_t DepthOf(uint32_t slab) const {
    return min(slab_rows_, links_.columns - slab * slab_rows_);
  }

  __device__ Elements* BufferOf(uint32_t slab) const {
    extern __shared__ uint4 slab_bytes[];
    return reinterpret_cast<Elements*>(slab_bytes) + slab % 2 * slab_rows_ * Layout::kPanelPacks;
  }

  // From Ampere on, the copy passes the registers by, and goes on after this has returned.
  __device__ void StartCopy(uint32_t slab) const {
    const int pack = threadIdx.x % Layout::kPanelPacks;
    const uint32_t depth = pack < packs_ ? DepthOf(slab) : 0;
    for (uint32_t row = threadIdx.x / Layout::kPanelPacks; row < depth;
         row += Layout::kThreads / Layout::kPanelPacks) {
      const int64_t first = int64_t{slab * slab_rows_ + row} * links_.width;
      __pipeline_memcpy_async(BufferOf(slab) + row * Layout::kPanelPacks + pack,
                              panel_ + first + pack * Layout::kPackSize, sizeof(Elements));
    }
    __pipeline_commit();
  }

  // After this, the copy has arrived, and all warps have left the other buffer.
  __device__ void FinishCopy() const {
    __pipeline_wait_prior(0);
    __syncthreads();
  }

 private:
  const Links& links_;
  uint32_t slab_rows_;
  const T* panel_;
  int packs_;
};

template <typename T>
__global__ void __launch_bounds__(SlabLayout<T>::kThreads, 1)
    SlabGatherKernel(const __grid_constant__ Links links, SlabPlan plan, RowAnalysis analysis,
                     const T* __restrict__ values, const T* __restrict__ c, T* __restrict__ r) {
  using Layout = SlabLayout<T>;
  const uint32_t repeat = GridLayer() / plan.panels, member = blockIdx.x / plan.member_blocks;
  if (repeat >= links.repeats() || !RowAnalysis::SuitsSlabs(analysis.Verdict())) return;
  const Links::Offsets offsets = links.OffsetsOf(member, repeat);
  const int64_t width = links.width;
  const uint32_t first_column = GridLayer() % plan.panels * Layout::kPanelPacks * Layout::kPackSize;
  const int packs = (width - first_column) / Layout::kPackSize;
  c += offsets.c * width + first_column;
  const Slabs<T> slabs(links, plan.slab_rows, c, packs);
  slabs.StartCopy(0);

  const int rank = threadIdx.x % Layout::kLanes;
  const uint32_t group =
      blockIdx.x % plan.member_blocks * Layout::kGroups + threadIdx.x / Layout::kLanes;
  const uint32_t first_row = group * plan.group_rows,
                 first_tall_row = member * links.member_rows + first_row;
  const int row_count = min(plan.group_rows, int(links.member_rows - first_row));
  SlabRow<T> rows[Layout::kRows];
#pragma unroll
  for (int i = 0; i < Layout::kRows; ++i)
    rows[i].Start(links, values, first_tall_row + i, i < row_count);

  for (uint32_t slab = 0; slab * plan.slab_rows < links.columns; ++slab) {
    slabs.FinishCopy();
    if ((slab + 1) * plan.slab_rows < links.columns) slabs.StartCopy(slab + 1);
    const auto* own_packs = FormedInShared(slabs.BufferOf(slab) + rank);
#pragma unroll
    for (SlabRow<T>& row : rows) {
      row.AddSlab(links, values, own_packs, slab * plan.slab_rows, slabs.DepthOf(slab));
    }
  }

#pragma unroll
  for (int i = 0; i < Layout::kRows; ++i) {
    if (i >= row_count) break;
    T* r_row = r + int32_t(offsets.r + first_tall_row + i) * width + first_column;
    rows[i].Finish(links, values, c + rank * Layout::kPackSize, packs - rank,
                   r_row + rank * Layout::kPackSize);
  }
}

// Gives no plan if slabs would not pay, even with the entries spread evenly. Neither S nor R may be
// empty, and the width must be whole packs.
template <typename T>
std::optional<SlabPlan> PlanSlabs(const Device& device, const Links& links) {
  using Layout = SlabLayout<T>;
  const int64_t multiprocessors = device.multiprocessors(), columns = links.columns;
  const int64_t packs = links.width / Layout::kPackSize;
  SlabPlan plan;
  plan.panels = CeilDiv<int64_t>(packs, Layout::kPanelPacks);
  const int64_t most_rows = device.max_shared_bytes() / (2 * Layout::kPanelPacks * kMaxPackBytes);
  plan.slab_rows = CeilDiv(columns, CeilDiv(columns, most_rows));  // All have much the same size.

  // A group takes fewer rows than it could, if that gives more multiprocessors a block.
  const double layers = double{1} * plan.panels * links.repeats();
  const double rows_to_fill =
      std::ceil(links.tall_rows * layers / (multiprocessors * Layout::kGroups));
  plan.group_rows = std::min<double>(rows_to_fill, Layout::kRows);
  plan.member_blocks = CeilDiv<int64_t>(links.member_rows, Layout::kGroups * plan.group_rows);

  // Both times are in the unit of fetching one row of a panel from the L2 cache. On an H100, a term
  // from shared memory took a third of that, for matrices of 64 to 8,192 columns.
  constexpr double kTermsPerUnit = 3;
  const double blocks = double{1} * links.members * plan.member_blocks;
  const double block_time = columns + links.nnz / blocks / kTermsPerUnit;
  const double slab_time = std::ceil(blocks * layers / multiprocessors) * block_time;
  const double gather_time =
      double{1} * links.nnz * links.repeats() * packs / Layout::kPanelPacks / multiprocessors;
  // A block with most of its groups idle would be slower than this estimate says.
  if (slab_time >= gather_time || links.member_rows < Layout::kGroups) return std::nullopt;
  if (links.nnz > INT32_MAX) return std::nullopt;  // SlabRow counts entries in 32 bits.
  plan.most_block_entries = std::min<double>((gather_time - columns) * kTermsPerUnit, links.nnz);
  return plan;
}

// Writes all of R if the verdict suits slabs, and otherwise nothing. The rows of C and R must be
// aligned packs.
template <typename T>
void GatherFromSlabs(const Device& device, const Links& links, const SlabPlan& plan,
                     const RowAnalysis& analysis, const T* values, const T* c, T* r) {
  using Layout = SlabLayout<T>;
  const int shared_bytes = 2 * plan.slab_rows * Layout::kPanelPacks * kMaxPackBytes;
  const Grid grid{int64_t{links.members} * plan.member_blocks, Layout::kThreads, shared_bytes,
                  int64_t{plan.panels} * links.repeats()};
  Launch(device, SlabGatherKernel<T>, grid, links, plan, analysis, values, c, r);
}

}  // namespace tf_csr_ops::cuda
