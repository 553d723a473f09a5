// A team's walk over the products of one row.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/cuda/row_task.cuh"
#include "tf_csr_ops/cc/core/cuda/team.cuh"
#include "tf_csr_ops/cc/core/product.h"

namespace tf_csr_ops::cuda {

inline constexpr int32_t kNoColumn = -1;

// Each thread stages one row of B in a slot of shared memory; then the team deals out the entries
// of those rows to its lanes, neighbours to neighbours, so that loads are coalesced.
//
// A Visitor has:
//   Stage(slot, a_entry)    to keep something of A's entry, in spare_stage();
//   Load(b_entry)           to fetch something of B's entry;
//   Visit<Team, kDistinctColumns>(column, loaded, slot), which the whole team calls together, with
//                           kNoColumn in lanes that have no product;
//   kBatch                  how many products a lane loads before it visits them;
//   kMayDealByRow           whether it allows TryDealByRow.
template <typename Team>
class RowWalk {
 public:
  __device__ RowWalk(const ProductPattern& pattern, const RowTask& task)
      : pattern_(pattern),
        task_(task),
        offsets_(reinterpret_cast<int64_t*>(task.shared)),
        ends_(reinterpret_cast<int*>(offsets_ + Team::kSize)) {}

  __device__ void* spare_stage() const { return ends_ + Team::kSize; }

  // Synchronises the team before the first visit and after the last.
  template <typename Visitor>
  __device__ void Run(ColumnRange window, const Visitor& visitor) const {
    const EntryRange a = task_.factors.a;
    for (int64_t first = a.begin; Team::Any(first < a.end); first += Team::kSize) {
      EntryRange b{0, 0};
      if (const int64_t a_entry = first + Team::rank(); a_entry < a.end) {
        visitor.Stage(Team::rank(), a_entry);
        b = task_.BRow(pattern_, a_entry, window);
      }
      if (!TryDealByRow(b, visitor)) DealEvenly(b, visitor);
      Team::Sync();
    }
  }

 private:
  // Dealing by row is so much cheaper that it wins with only one lane in this many busy.
  static constexpr int kMaxLanesPerProduct = 3;

  struct Dealt {
    int slot;
    int index;  // Its entry of B is offsets_[slot] + index.
    bool valid;
  };

  // Each step takes a piece of one row of B: there is nothing to search for, and no column comes
  // twice. It suits rows of B that are about equally long, as in meshes.
  template <typename Visitor>
  __device__ bool TryDealByRow(EntryRange b, const Visitor& visitor) const {
    if constexpr (Team::kIsBlock || !Visitor::kMayDealByRow) {
      return false;
    } else {
      const int size = b.size();
      const int slots = WarpMax(size > 0 ? Team::rank() + 1 : 0);
      const int pieces = CeilDiv(WarpMax(size), Team::kLanes);
      if (slots * pieces * kWarpSize > kMaxLanesPerProduct * WarpSum(size)) return false;
      offsets_[Team::rank()] = b.begin;
      ends_[Team::rank()] = size;
      Team::Sync();
      static_assert(Team::kSize % Visitor::kBatch == 0);
      for (int piece = 0; piece < pieces; ++piece) {
        const int index = piece * Team::kLanes + Team::lane();
        for (int slot = 0; slot < slots; slot += Visitor::kBatch) {
          VisitBatch<true>(visitor,
                           [&](int i) { return Dealt{slot + i, index, index < ends_[slot + i]}; });
        }
      }
      return true;
    }
  }

  // The staged entries are numbered consecutively and each warp takes an equal run of numbers, so
  // every lane is busy however unequal the rows of B are.
  template <typename Visitor>
  __device__ void DealEvenly(EntryRange b, const Visitor& visitor) const {
    const ScanResult scan = Team::Scan(b.size());
    offsets_[Team::rank()] = b.begin - scan.before;
    ends_[Team::rank()] = scan.before + b.size();
    Team::Sync();

    const int share = CeilDiv(scan.total, Team::kSize) * Team::kLanes;
    const int start = Team::warp() * share + Team::lane();
    const int stop = min(scan.total, (Team::warp() + 1) * share);
    int slot = 0;
    if constexpr (Team::kIsBlock) {
      slot = PartitionPoint(0, Team::kSize - 1, [&](int i) { return ends_[i] <= start; });
    }
    int end = ends_[slot];
    for (int done = 0; Team::Any(done < share); done += Visitor::kBatch * Team::kLanes) {
      VisitBatch<false>(visitor, [&](int i) {
        const int index = start + done + i * Team::kLanes;
        while (end <= index && index < stop) end = ends_[++slot];
        return Dealt{slot, index, index < stop};
      });
    }
  }

  // Starts all of a batch's loads before it waits for any.
  template <bool kDistinctColumns, typename Visitor, typename Deal>
  __device__ void VisitBatch(const Visitor& visitor, Deal deal) const {
    int32_t cols[Visitor::kBatch];
    int slots[Visitor::kBatch];
    decltype(visitor.Load(0)) loaded[Visitor::kBatch] = {};
#pragma unroll
    for (int i = 0; i < Visitor::kBatch; ++i) {
      const Dealt dealt = deal(i);
      const int64_t b_entry = offsets_[dealt.slot] + static_cast<unsigned>(dealt.index);
      slots[i] = dealt.slot;
      cols[i] = dealt.valid ? __ldg(pattern_.b_cols + b_entry) : kNoColumn;
      if (dealt.valid) loaded[i] = visitor.Load(b_entry);
    }
#pragma unroll
    for (int i = 0; i < Visitor::kBatch; ++i) {
      __syncwarp();  // Lanes leave a visit's loops one by one, and would not regroup unasked.
      visitor.template Visit<Team, kDistinctColumns>(cols[i], loaded[i], slots[i]);
    }
  }

  const ProductPattern& pattern_;
  const RowTask& task_;
  int64_t* offsets_;
  int* ends_;  // Of each slot's indices.
};

template <typename Function>
struct ColumnVisitor {
  static constexpr int kBatch = 4;
  static constexpr bool kMayDealByRow = true;

  __device__ void Stage(int, int64_t) const {}
  __device__ int Load(int64_t) const { return 0; }

  template <typename Team, bool>
  __device__ void Visit(int32_t col, int, int) const {
    if (col != kNoColumn) function(col);
  }

  Function function;
};

// Calls visit(column) on each product in the window.
template <typename Team, typename Visit>
__device__ void ForEachColumn(const ProductPattern& pattern, const RowTask& task,
                              ColumnRange window, Visit visit) {
  RowWalk<Team>(pattern, task).Run(window, ColumnVisitor<Visit>{visit});
}

}  // namespace tf_csr_ops::cuda
