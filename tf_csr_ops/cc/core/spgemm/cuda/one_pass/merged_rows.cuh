// The Method (see one_pass.cu) in which each thread forms a row on its own, by a RowMerge.
//
// Each step of a merge looks at every scaled row, so its work is their number times the entries.
// While both are few, that is a fraction of what it takes to deal out the terms and sort them. But
// a thread reads B one entry at a time, so the method pays only while the L1 cache holds the rows
// of B that a warp reads. For that, neighbouring rows of A must select neighbouring rows of B.
#pragma once

#include <cstdint>
#include <string>

#include "tf_csr_ops/cc/core/base/error.h"
#include "tf_csr_ops/cc/core/base/scalar.h"
#include "tf_csr_ops/cc/core/spgemm/cuda/one_pass/entry_buffer.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/one_pass/placement.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/one_pass/row_merge.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/one_pass/row_sizes.h"

namespace tf_csr_ops::cuda {

// For up to kWays scaled rows, each of which takes four registers or more.
template <int kWays>
class MergedRows {
 public:
  static constexpr int log_lanes = 0, kWarps = 8;
  // More ways need more cache. On an H100, nine took a quarter longer with the share for five.
  static constexpr int kSharedPercent = kWays <= 5 ? 70 : 55;

  template <typename T>
  using Memory = EntryBuffer<T>;

  static std::string Name() { return Concat("one pass, merged in ", kWays, " ways"); }

  static bool Suits(const RowSizes& sizes) {
    // A warp makes as many steps as its longest row has entries, and longer rows of B are read
    // faster by several lanes.
    constexpr int kMaxInB = 12;
    // A sort pads each row's terms to a power of two. On an H100 the two methods were level where a
    // merge looked at about this many heads for each of those.
    constexpr int kMaxHeadsPerTerm = 3;
    const int padded_terms = 1 << CeilLog2(sizes.longest_in_a * sizes.longest_in_b);
    return sizes.longest_in_a <= kWays && sizes.longest_in_b <= kMaxInB &&
           kWays * sizes.mean_in_result <= kMaxHeadsPerTerm * padded_terms;
  }

  template <typename T, typename Semiring>
  __device__ static int Form(const ProductView<T, Semiring>& view, const RowFactors& row,
                             EntryBuffer<T>& buffer, Placement<T>& placement) {
    Sum<T> scales[kWays];
#pragma unroll
    for (int i = 0; i < kWays; ++i) {
      scales[i] = Sum<T>(view.a_values[i < int(row.a.size()) ? row.a.begin + i : 0]);
    }
    RowMerge<kWays> merge(view, row);
    const auto fill_buffer = [&] {
      int filled = 0;
#pragma unroll 1
      for (int32_t col; filled < buffer.kDepth && (col = merge.Front()) != merge.kEnd; ++filled) {
        buffer.Set(filled, col, T(PopSum(view, scales, merge, col)));
      }
      __syncwarp();
      return filled;
    };

    // Entries that the buffer does not hold are counted now, and formed once there is room.
    const int buffered = fill_buffer(), size = buffered + CountEntries(merge);
    const int through = WarpScan(size), total = ShuffleFrom(through, kWarpSize - 1);
    placement.Announce(total);
    const RowOutput<T> out = placement.Wait(total);
    if (out.size == 0) return through;
#pragma unroll 1
    for (int done = 0;; fill_buffer()) {
      buffer.Flush(out, through - size + done, size - done);
      done += buffer.kDepth;
      if (__all_sync(kAllLanes, done >= size)) return through;
    }
  }

 private:
  // It uses up a copy of the merge.
  __device__ static int CountEntries(RowMerge<kWays> merge) {
    int count = 0;
    for (int32_t col; (col = merge.Front()) != merge.kEnd; ++count) merge.Pop(col);
    __syncwarp();
    return count;
  }

  // Reduces the terms of the merge's next entry, and moves past them. All loads start before any is
  // waited for.
  template <typename T, typename Semiring>
  __device__ static Sum<T> PopSum(const ProductView<T, Semiring>& view,
                                  const Sum<T> (&scales)[kWays], RowMerge<kWays>& merge,
                                  int32_t front) {
    bool has_term[kWays];
    T b_values[kWays];
#pragma unroll
    for (int i = 0; i < kWays; ++i) {
      has_term[i] = merge.HasTerm(i, front);
      b_values[i] = has_term[i] ? view.b_values[merge.entry(i)] : T{};
    }
    merge.Pop(front);
    Sum<T> sum = Semiring::template Identity<Sum<T>>();
#pragma unroll
    for (int i = 0; i < kWays; ++i) {
      if (has_term[i]) Semiring::Reduce(sum, Semiring::Combine(scales[i], Sum<T>(b_values[i])));
    }
    return sum;
  }
};

}  // namespace tf_csr_ops::cuda
