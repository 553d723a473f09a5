// The Method (see one_pass.cu) that expands, sorts and compresses the terms, as short_rows.cuh
// explains. Here the rows of a warp are neighbours, so their entries are written in one piece.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "tf_csr_ops/cc/core/spgemm/cuda/one_pass/placement.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/one_pass/row_sizes.h"
#include "tf_csr_ops/cc/core/spgemm/cuda/short_rows.cuh"

namespace tf_csr_ops::cuda {

class SortedRows {
 public:
  static constexpr int kWarps = 8;
  // What the warps do not need is left to the L1 cache in any case.
  static constexpr int kSharedPercent = cudaSharedmemCarveoutDefault;

  template <typename T>
  struct alignas(16) Memory {
    std::byte bytes[ShortRows::SharedBytesPerWarp(sizeof(Sum<T>))];
  };

  static std::string Name() { return "one pass, sorted"; }

  // All rows get the lanes that the longest possible one needs.
  explicit SortedRows(const RowSizes& sizes)
      : log_lanes(CeilLog2(
            short_rows::LanesFor(sizes.longest_in_a * sizes.longest_in_b, sizes.longest_in_a))) {}

  static bool Suits(const RowSizes& sizes) {
    // Where more of the registers would hold padding, row bins are worth their cost.
    constexpr double kMinFill = 0.4;
    const int lanes = 1 << SortedRows(sizes).log_lanes;
    return lanes <= kWarpSize &&
           sizes.mean_in_a * sizes.mean_in_b >= kMinFill * lanes * short_rows::kTermsPerLane;
  }

  template <typename T, typename Semiring>
  __device__ int Form(const ProductView<T, Semiring>& view, const RowFactors& row,
                      Memory<T>& memory, Placement<T>& placement) const {
    using namespace short_rows;
    const Group group(log_lanes);
    PerLane<int32_t> cols;
    PerLane<Sum<T>> values;
    const bool has_terms =
        Expansion(group, row, memory.bytes).Terms</*kMayBeEmpty=*/true>(view, cols, values) > 0;
    SortByColumn(group, view.cols(), memory.bytes, cols, values);
    const unsigned run_ends = FindRunEnds(group, cols);
    const unsigned entries = has_terms ? run_ends : 0;
    const int through = WarpScan(__popc(entries)), total = ShuffleFrom(through, kWarpSize - 1);
    placement.Announce(total);

    ReduceRuns<Semiring>(group, run_ends, values);
    const PackedEntries<Sum<T>> packed(memory.bytes);
    packed.Store(through - __popc(entries), entries, cols, values);
    const RowOutput<T> out = placement.Wait(total);
#pragma unroll 2
    for (int i = Lane(); i < out.size; i += kWarpSize) {
      out.cols[i] = packed.col(i);
      out.values[i] = T(packed.sum(i));
    }
    return ShuffleFrom(through, group.last_lane());
  }

  int log_lanes;
};

}  // namespace tf_csr_ops::cuda
