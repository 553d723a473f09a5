// A team's walk over the products of one row.
//
// The team stages one row of B per thread, numbers their entries consecutively, and deals those
// numbers out to its lanes. So every lane is busy and loads are coalesced, however unequal the rows
// of B are.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tf_csr_ops/cc/core/cuda/team.cuh"
#include "tf_csr_ops/cc/core/cuda/tiers.cuh"
#include "tf_csr_ops/cc/core/product.h"
#include "tf_csr_ops/cc/core/scalar.h"

namespace tf_csr_ops::cuda {

// What a team is given. A team that only keeps step with its warp has an empty row.
struct RowTask {
  RowFactors factors;
  RowProfile profile;
  std::byte* shared;
  Budget budget;
  bool deterministic;

  template <typename T>
  __device__ T* table(int offset_bytes = 0) const {
    return reinterpret_cast<T*>(shared + budget.stage_bytes() + offset_bytes);
  }

  // The entries of one row of B that fall in `window`.
  __device__ EntryRange BRow(const ProductPattern& pattern, int64_t a_entry,
                             ColumnRange window) const {
    EntryRange b = pattern.BRow(factors, a_entry);
    if (window.begin > profile.span.begin) {
      b.begin = LowerBound(pattern.b_cols, b.begin, b.end, window.begin);
    }
    if (window.end < profile.span.end)
      b.end = LowerBound(pattern.b_cols, b.begin, b.end, window.end);
    return b;
  }
};

inline constexpr int32_t kNoColumn = -1;

// Loads kBatch products at a time, to have that many loads in flight, and then calls
// visit(column, load_value(b_entry), staged_row) on each. The whole team makes each call together;
// lanes with no product pass kNoColumn. Ends with the team synchronised.
template <typename Team, int kBatch, typename Stage, typename LoadValue, typename Visit>
__device__ void WalkRow(const ProductPattern& pattern, const RowTask& task, ColumnRange window,
                        Stage stage_a_entry, LoadValue load_value, Visit visit) {
  auto* b_offsets = reinterpret_cast<int64_t*>(task.shared);  // From product number to entry of B.
  auto* ends = reinterpret_cast<int*>(b_offsets + Team::kSize);
  const EntryRange a = task.factors.a;

  for (int64_t first = a.begin; Team::Any(first < a.end); first += Team::kSize) {
    EntryRange b{0, 0};
    if (const int64_t a_entry = first + Team::rank(); a_entry < a.end) {
      stage_a_entry(a_entry);
      b = task.BRow(pattern, a_entry, window);
    }
    const ScanResult scan = Team::Scan(b.size());
    b_offsets[Team::rank()] = b.begin - scan.before;
    ends[Team::rank()] = scan.before + b.size();
    Team::Sync();

    const int share = CeilDiv(scan.total, Team::kSize) * Team::kLanes;  // Of each warp.
    const int start = Team::warp() * share + Team::lane();
    const int stop = min(scan.total, (Team::warp() + 1) * share);
    int staged = 0;
    if constexpr (Team::kIsBlock) {
      staged = PartitionPoint(0, Team::kSize - 1, [&](int i) { return ends[i] <= start; });
    }
    int end = ends[staged];
    for (int done = 0; Team::Any(done < share); done += kBatch * Team::kLanes) {
      int32_t cols[kBatch];
      int staged_rows[kBatch];
      decltype(load_value(0)) values[kBatch] = {};
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        const int product = start + done + i * Team::kLanes;
        cols[i] = kNoColumn;
        if (product < stop) {
          while (end <= product) end = ends[++staged];
          const int64_t b_entry = b_offsets[staged] + product;
          cols[i] = __ldg(pattern.b_cols + b_entry);
          values[i] = load_value(b_entry);
        }
        staged_rows[i] = staged;
      }
#pragma unroll
      for (int i = 0; i < kBatch; ++i) visit(cols[i], values[i], staged_rows[i]);
    }
    Team::Sync();
  }
}

// Calls visit(column) on each product in the window.
template <typename Team, typename Visit>
__device__ void ForEachColumn(const ProductPattern& pattern, const RowTask& task,
                              ColumnRange window, Visit visit) {
  WalkRow<Team, 4>(
      pattern, task, window, [](int64_t) {}, [](int64_t) { return 0; },
      [&](int32_t col, int, int) {
        if (col != kNoColumn) visit(col);
      });
}

template <typename Real>
__device__ void AtomicAdd(Real* sum, Real value) {
  atomicAdd(sum, value);
}
template <typename Real>
__device__ void AtomicAdd(Complex<Real>* sum, Complex<Real> value) {
  atomicAdd(&sum->real, value.real);
  atomicAdd(&sum->imag, value.imag);
}

// Warps take turns, and so do lanes that add to the same sum. A negative index adds nothing.
template <typename Team, typename S>
__device__ void AddInFixedOrder(S* sums, int index, S value) {
  const int lane = threadIdx.x % kWarpSize;
  const int key = index * (kWarpSize / Team::kLanes) + lane / Team::kLanes;
  const unsigned earlier_peers = __match_any_sync(kAllLanes, key) & ((1u << lane) - 1);
  const int my_turn = index < 0 ? -1 : __popc(earlier_peers);
#pragma unroll 1
  for (int warp = 0; warp < Team::kWarps; ++warp) {
    if (warp == Team::warp()) {
      for (int turn = 0; __any_sync(kAllLanes, turn <= my_turn); ++turn) {
        if (turn == my_turn) sums[index] += value;
        __syncwarp();
      }
    }
    Team::Sync();
  }
}

// Adds each product in the window to sums[locate(column)], in shared memory.
template <typename Team, typename T, typename Locate>
__device__ void SumProducts(const ProductView<T>& view, const RowTask& task, ColumnRange window,
                            Sum<T>* sums, Locate locate) {
  auto* scales = reinterpret_cast<Sum<T>*>(task.shared + 12 * Team::kSize);
  const auto stage = [&](int64_t a_entry) {
    scales[Team::rank()] = Sum<T>(view.a_values[a_entry]);
  };
  const auto load = [&](int64_t b_entry) { return view.b_values[b_entry]; };
  if (task.deterministic) {
    WalkRow<Team, 1>(view, task, window, stage, load, [&](int32_t col, T value, int staged) {
      const bool active = col != kNoColumn;
      AddInFixedOrder<Team>(sums, active ? locate(col) : -1,
                            active ? scales[staged] * Sum<T>(value) : Sum<T>{});
    });
  } else {
    constexpr int kBatch = sizeof(T) > 8 ? 2 : 4;
    WalkRow<Team, kBatch>(view, task, window, stage, load, [&](int32_t col, T value, int staged) {
      if (col != kNoColumn) AtomicAdd(sums + locate(col), scales[staged] * Sum<T>(value));
    });
  }
}

}  // namespace tf_csr_ops::cuda
