// The accumulator for long rows whose columns are scattered over a wide span.
//
// The symbolic phase inserts the columns into a hash table and counts the new ones. The numeric
// phase keeps a sum for each slot. It then lists the columns, sorts them, and looks up each one's
// sum as it writes the row.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/spgemm/cuda/accumulators/bitonic_sort.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/accumulators/column_table.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/accumulators/reduce_terms.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/row_walk.cuh"

namespace tf_csr_ops::cuda {

class HashAccumulator {
 public:
  // Returns the row's size.
  __device__ static int Symbolic(const ProductPattern& pattern, const RowTask& task) {
    int count = 0;
    ForEachWindow(pattern, task, task.profile.max_entries(), [&](ColumnRange window, int entries) {
      const ColumnTable table = MakeTable(task, entries);
      RowWalk(pattern, task, window, false).ForEachBurst<false>([&](const auto& burst) {
        int slots[kStepsPerBurst];
        count += table.Insert(burst.cols, slots);
      });
    });
    return task.team.Total(count);
  }

  template <typename T, typename Semiring>
  __device__ static void Numeric(const ProductView<T, Semiring>& view, const RowTask& task,
                                 RowOutput<T> out) {
    const Team& team = task.team;
    const int32_t* const row_end = out.cols + out.size;
    ForEachWindow(view, task, out.size, [&](ColumnRange window, int entries) {
      const ColumnTable table = MakeTable(task, entries);
      auto* sums = static_cast<Sum<T>*>(table.end());
      team.Fill(sums, table.slots(), Semiring::template Identity<Sum<T>>());
      RowWalk walk(view, task, window, team.warps() == 1);
      const auto locate = [&](const auto& burst, Sum<T>** targets) {
        int slots[kStepsPerBurst];
        table.Insert(burst.cols, slots);
#pragma unroll
        for (int i = 0; i < kStepsPerBurst; ++i) targets[i] = sums + slots[i];
      };
      ReduceTerms<Semiring>(walk, team, task.deterministic, locate);

      // The walk is over, so the columns can take the place of its directory.
      auto* cols = reinterpret_cast<int32_t*>(task.shared);
      const int count = table.List(team, cols);
      TF_CSR_ASSERT(count <= entries && entries <= kMaxSortKeysPerThread * team.size());
      if (count <= kMaxSortKeysPerThread / 2 * team.size()) {
        SortColumns<kMaxSortKeysPerThread / 2>(team, cols, count);
      } else {
        SortColumns<kMaxSortKeysPerThread>(team, cols, count);
      }
#pragma unroll 1
      for (unsigned i = team.rank(); i < count; i += team.size()) {
        const int32_t col = out.cols[i] = cols[i];
        out.values[i] = T(sums[table.Find(col)]);
      }
      team.Sync();
      out.cols += count;
      out.values += count;
    });
    TF_CSR_ASSERT(out.cols == row_end);
  }

 private:
  // A table for up to `entries` columns. It is empty once the team has synchronised.
  __device__ static ColumnTable MakeTable(const RowTask& task, int entries) {
    auto* keys = reinterpret_cast<int32_t*>(task.shared + task.memory.hash_offset());
    const ColumnTable table(keys,
                            min(ColumnTable::kSlotsPerEntry * entries, task.memory.hash_slots()));
    TF_CSR_ASSERT(entries < table.slots());  // A search in a full table would never end.
    task.team.Fill(keys, table.slots(), kNoColumn);
    return table;
  }

  // Calls visit(window, max_entries) on windows that cover the span and each fit the table. If the
  // row does not fit as a whole, the width of each window is guessed from the density of terms in
  // the last one, and one that proves too full is tried again, narrower. So the number of windows
  // follows the terms, and not the span.
  template <typename Visit>
  __device__ static void ForEachWindow(const ProductPattern& pattern, const RowTask& task,
                                       int max_entries, Visit visit) {
    const ColumnRange span = task.profile.span;
    const int capacity = task.memory.hash_entries();
    const bool fits = max_entries <= capacity;
    int32_t width = fits ? span.size() : Rescale(span.size(), task.profile.terms, capacity);
    for (int32_t begin = span.begin; begin < span.end;) {
      const ColumnRange window{begin, begin + min(width, span.end - begin)};
      const int terms = fits ? max_entries : CountTerms(pattern, task, window, capacity);
      if (!fits) width = Rescale(window.size(), terms, capacity);
      if (const int entries = min(terms, window.size()); entries <= capacity) {
        begin = window.end;
        if (entries > 0) visit(window, entries);
      }
    }
  }

  // The width at which the terms would take three quarters of `capacity`, if they were as dense as
  // `terms` in `width` columns. Aiming higher would cause more retries, and lower more windows.
  __device__ static int32_t Rescale(int32_t width, int terms, int capacity) {
    const float scale = __fdividef(0.75f * capacity, max(terms, capacity / 8));
    return max(capacity, __float2int_rz(scale * width));  // The conversion saturates.
  }

  // The number of terms in the window, if that is at most `capacity`. Otherwise some larger number.
  __device__ static int CountTerms(const ProductPattern& pattern, const RowTask& task,
                                   ColumnRange window, int capacity) {
    const EntryRange a = task.factors.a;
    int64_t mine = 0;
#pragma unroll 1
    for (int64_t e = a.begin + task.team.rank(); e < a.end; e += task.team.size()) {
      mine += task.BRow(pattern, e, window).size();
    }
    return task.team.Total(min(mine, int64_t{4} * capacity));
  }
};

}  // namespace tf_csr_ops::cuda
