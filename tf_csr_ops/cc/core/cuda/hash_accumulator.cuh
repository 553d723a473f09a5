// Rows whose columns are scattered. They are summed in a hash table, whose keys are then sorted.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/cuda/row_walk.cuh"
#include "tf_csr_ops/cc/core/cuda/sum_products.cuh"
#include "tf_csr_ops/cc/core/cuda/team_sort.cuh"

namespace tf_csr_ops::cuda {

// Open addressing in shared memory.
template <typename Team>
class ColumnTable {
 public:
  // Empty once the team has synchronised.
  __device__ ColumnTable(const RowTask& task, int entries) : keys_(task.table<int32_t>()) {
    shift_ = __clz(min(max(Tuning::kSlotsPerEntry * entries, 4), task.budget.hash_slots()) - 1);
    slots_ = 1 << (32 - shift_);
    Team::Fill(keys_, slots_, kNoColumn);
  }

  __device__ int slots() const { return slots_; }

  // Returns the column's slot, and adds 1 to `claimed` if the column is new.
  __device__ int Insert(int32_t col, int& claimed) const {
    for (int slot = Home(col);; slot = Next(slot)) {
      const int32_t key = atomicCAS(keys_ + slot, kNoColumn, col);
      claimed += key == kNoColumn;
      if (key == kNoColumn || key == col) return slot;
    }
  }

  __device__ int Find(int32_t col) const {
    int slot = Home(col);
    while (keys_[slot] != col) slot = Next(slot);
    return slot;
  }

  // Writes the columns in any order, and returns their number.
  __device__ int List(int32_t* cols) const {
    int mine = 0;
    ForEachOwnColumn([&](int32_t) { ++mine; });
    const ScanResult scan = Team::Scan(mine);
    cols += scan.before;
    ForEachOwnColumn([&](int32_t col) { *cols++ = col; });
    Team::Sync();
    return scan.total;
  }

 private:
  static constexpr uint32_t kGoldenRatio = 0x9e3779b1;

  __device__ int Home(int32_t col) const { return col * kGoldenRatio >> shift_; }
  __device__ int Next(int slot) const { return (slot + 1) & (slots_ - 1); }

  template <typename Visit>
  __device__ void ForEachOwnColumn(Visit visit) const {
    for (int i = Team::rank(); i < slots_ / 4; i += Team::kSize) {
      const int4 keys = reinterpret_cast<const int4*>(keys_)[i];
      if (keys.x != kNoColumn) visit(keys.x);
      if (keys.y != kNoColumn) visit(keys.y);
      if (keys.z != kNoColumn) visit(keys.z);
      if (keys.w != kNoColumn) visit(keys.w);
    }
  }

  int32_t* keys_;
  int slots_, shift_;
};

template <typename TeamType>
class HashAccumulator {
 public:
  using Team = TeamType;

  __device__ static int Count(const ProductPattern& pattern, const RowTask& task) {
    int count = 0;
    ForEachWindow(pattern, task, task.profile.max_entries(), [&](ColumnRange window, int entries) {
      const ColumnTable<Team> table(task, entries);
      ForEachColumn<Team>(pattern, task, window, [&](int32_t col) { table.Insert(col, count); });
    });
    return Team::Total(count);
  }

  template <typename T>
  __device__ static void Fill(const ProductView<T>& view, const RowTask& task, RowOutput<T> out) {
    ForEachWindow(view, task, out.size, [&](ColumnRange window, int entries) {
      const ColumnTable<Team> table(task, entries);
      Sum<T>* sums = task.table<Sum<T>>(table.slots() * sizeof(int32_t));
      Team::Fill(sums, table.slots(), 0);
      int unused = 0;
      SumProducts<Team>(view, task, window, sums,
                        [&](int32_t col) { return table.Insert(col, unused); });

      auto* cols = reinterpret_cast<int32_t*>(task.shared);  // The walk is done with its stage.
      const int count = table.List(cols);
      SortKeys<Team>(cols, count);
      for (int i = Team::rank(); i < count; i += Team::kSize) {
        out.cols[i] = cols[i];
        out.values[i] = T(sums[table.Find(cols[i])]);
      }
      Team::Sync();
      out.cols += count;
      out.values += count;
    });
  }

 private:
  // Calls visit(window, max_entries) on windows that cover the span and each fit the table. Their
  // width follows the density of the products, so their number does not depend on the span.
  template <typename Visit>
  __device__ static void ForEachWindow(const ProductPattern& pattern, const RowTask& task,
                                       int max_entries, Visit visit) {
    const ColumnRange span = task.profile.span;
    if constexpr (Team::kSize < Tuning::kHugeSize) {
      visit(span, max_entries);
    } else {
      const int capacity = task.budget.hash_entries();
      const bool fits = max_entries <= capacity;
      int64_t width = fits ? span.size() : Rescale(span.size(), task.profile.products, capacity);
      for (int32_t begin = span.begin; begin < span.end;) {
        const ColumnRange window{begin,
                                 static_cast<int32_t>(min(begin + width, int64_t{span.end}))};
        const int products = fits ? max_entries : CountProducts(pattern, task, window, capacity);
        if (const int entries = min(products, window.size()); entries <= capacity) {
          if (entries > 0) visit(window, entries);
          begin = window.end;
        }
        width = Rescale(window.size(), products, capacity);
      }
    }
  }

  // The width that would fill three quarters of the table, at the density of the given window.
  __device__ static int64_t Rescale(int32_t width, int products, int capacity) {
    return max(int64_t{capacity},
               int64_t{width} * (capacity / 4 * 3) / max(products, capacity / 8));
  }

  // Exact up to the capacity, and above it otherwise.
  __device__ static int CountProducts(const ProductPattern& pattern, const RowTask& task,
                                      ColumnRange window, int capacity) {
    int64_t mine = 0;
    for (int64_t e = task.factors.a.begin + Team::rank(); e < task.factors.a.end;
         e += Team::kSize) {
      mine += task.BRow(pattern, e, window).size();
    }
    return Team::Total(min(mine, int64_t{4} * capacity));
  }
};

}  // namespace tf_csr_ops::cuda
