// The Method (see one_pass.cu) in which a warp adds the scaled rows to a hash table, one step at a
// time (step_list.cuh), and then sorts the table's columns.
//
// It is for rows in which several terms fall on each entry, because only the entries are sorted.
// The columns of a step are distinct and the table is the warp's own, so the sums need no atomics.
#pragma once

#include <cstdint>
#include <string>

#include "tf_csr_ops/cc/core/base/scalar.h"
#include "tf_csr_ops/cc/core/device/cuda/team.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/accumulators/bitonic_sort.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/one_pass/cellar_table.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/one_pass/placement.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/one_pass/row_sizes.h"
#include "tf_csr_ops/cc/core/spgemm/cuda/one_pass/step_list.cuh"

namespace tf_csr_ops::cuda {

class HashedRows {
 public:
  static constexpr int log_lanes = 5, kWarps = 4, kSharedPercent = 100;
  // As many as a warp sorts. A row that has more fails the pass.
  static constexpr int kMaxEntries = kWarpSize * kMaxSortKeysPerThread;
  using Table = CellarTable<2 * kMaxEntries>;

  template <typename T>
  struct Memory {
    Table table;
    alignas(16) Sum<T> sums[Table::kSlots];
    union {
      StepList<Sum<T>> steps;
      alignas(16) int32_t cols[kMaxEntries];  // Once all steps are done.
    };
  };

  struct CountMemory {
    Table table;
    StepList<float> steps;
  };

  static std::string Name() { return "one pass, hashed"; }

  static bool Suits(const RowSizes& sizes) {
    // With shorter rows of B, so many lanes are idle that the general path is faster.
    constexpr int kMinMeanInB = 12;
    return StepsFit(sizes.longest_in_a, sizes.longest_in_b) && sizes.mean_in_b >= kMinMeanInB;
  }

  // The number of entries in the warp's row, or some number above kMaxEntries.
  __device__ static int Count(const ProductPattern& pattern, const RowFactors& row,
                              CountMemory& memory) {
    memory.table.Clear();
    const int steps = memory.steps.Write(pattern, row, [](int64_t) { return 0.f; });
    int size = 0, slots[kStepsPerBurst];
    for (int step = 0; step < steps && size <= kMaxEntries; step += kStepsPerBurst) {
      size += WarpSum(memory.table.Insert(memory.steps.Load<false>(pattern, step).cols, slots));
    }
    return size;
  }

  template <typename T, typename Semiring>
  __device__ static int Form(const ProductView<T, Semiring>& view, const RowFactors& row,
                             Memory<T>& memory, Placement<T>& placement) {
    int size = AddTerms(view, row, memory);
    if (size > kMaxEntries) {
      placement.Fail();
      size = 0;
    }
    placement.Announce(size);
    if (size > 0) memory.table.List(memory.cols);
    if (size > kMaxEntries / 2) {
      SortColumns<kMaxSortKeysPerThread, /*kOnOneWarp=*/true>(Team(1), memory.cols, size);
    } else if (size > 0) {
      SortColumns<kMaxSortKeysPerThread / 2, /*kOnOneWarp=*/true>(Team(1), memory.cols, size);
    }
    const RowOutput<T> out = placement.Wait(size);
#pragma unroll 1
    for (int i = Lane(); i < out.size; i += kWarpSize) {
      const int32_t col = out.cols[i] = memory.cols[i];
      out.values[i] = T(memory.sums[memory.table.Find(col)]);
    }
    return size;
  }

 private:
  // Fills the table and its sums. Returns what Count does.
  template <typename T, typename Semiring>
  __device__ static int AddTerms(const ProductView<T, Semiring>& view, const RowFactors& row,
                                 Memory<T>& memory) {
    using S = Sum<T>;
    memory.table.Clear();
    Team(1).Fill(memory.sums, Table::kSlots, Semiring::template Identity<S>());
    const int steps =
        memory.steps.Write(view, row, [&](int64_t a_entry) { return S(view.a_values[a_entry]); });
    int size = 0;
    // A burst adds fewer columns than the table has to spare, so it never gets full.
#pragma unroll 1
    for (int step = 0; step < steps && size <= kMaxEntries; step += kStepsPerBurst) {
      const TermBurst<S> burst = memory.steps.template Load<true>(view, step);
      int slots[kStepsPerBurst];
      size += WarpSum(memory.table.Insert(burst.cols, slots));
#pragma unroll
      for (int i = 0; i < kStepsPerBurst; ++i) {
        if (burst.cols[i] != kNoColumn) Semiring::Reduce(memory.sums[slots[i]], burst.terms[i]);
        __syncwarp();
      }
    }
    return size;
  }
};

}  // namespace tf_csr_ops::cuda
