// The accumulator for long rows that have many terms for their span. Every column of the span has a
// sum in shared memory, so one walk over the terms is enough. The sums that a term has reached are
// then the row's entries, already in order. It serves only the numeric phase.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/spgemm/cuda/accumulators/reduce_terms.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/accumulators/sentinel.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/row_walk.cuh"

namespace tf_csr_ops::cuda {

template <typename T, typename Semiring>
class DenseAccumulator {
 public:
  __device__ static void Numeric(const ProductView<T, Semiring>& view, const RowTask& task,
                                 RowOutput<T> out) {
    const Team& team = task.team;
    const ColumnRange span = task.profile.span;
    TF_CSR_ASSERT(span.size() <= task.memory.dense_columns());
    S* sums = task.accumulator_memory<S>();
    // Where there are few sums, the warps' atomics would queue for them. Each warp then gets a copy
    // of its own, if the copies fit and have no more sums than the row has terms.
    const bool has_copies = span.size() * team.warps() <= task.memory.dense_columns() &&
                            span.size() * team.warps() <= task.profile.terms;
    const int copies = has_copies ? team.warps() : 1;
    team.Fill(sums, copies * span.size(), SumSentinel::Value());

    const Team sharers(has_copies ? 1 : team.warps());
    S* by_column = sums + (has_copies ? team.warp() * span.size() : 0) - span.begin;
    RowWalk walk(view, task, span, sharers.warps() == 1);
    const auto locate = [&](TermBurst<S>& burst, S** targets) {
#pragma unroll
      for (int i = 0; i < kStepsPerBurst; ++i) {
        targets[i] = by_column + burst.cols[i];
        burst.terms[i] = SumSentinel::Disambiguated(burst.terms[i]);
      }
    };
    ReduceTerms<Reduction>(walk, sharers, task.deterministic, locate);
    if (copies > 1) Merge(team, sums, span.size());
    Write(team, sums, span, out);
  }

 private:
  using S = Sum<T>;
  using SumSentinel = Sentinel<Semiring, S>;
  using Reduction = typename SumSentinel::Reduction;

  // Reduces the copies of all warps into the first.
  __device__ static void Merge(const Team& team, S* sums, int size) {
    for (int i = team.rank(); i < size; i += team.size()) {
      S sum = sums[i];
      for (int copy = 1; copy < team.warps(); ++copy) {
        Reduction::Reduce(sum, sums[copy * size + i]);
      }
      sums[i] = sum;
    }
    team.Sync();
  }

  // Writes the touched sums and their columns. Each warp takes a run of the span, and first counts
  // its entries so that the warps after it know where to start.
  __device__ static void Write(const Team& team, const S* sums, ColumnRange span,
                               RowOutput<T> out) {
    const int run = ((span.size() - 1) / team.size() + 1) * kWarpSize;
    const int begin = team.warp() * run, end = min(begin + run, span.size());
    int place = 0;
    if (team.warps() > 1) {
      int stored = 0;
      for (int i = begin + Lane(); i < end; i += kWarpSize) {
        stored += SumSentinel::IsTouched(sums[i]);
      }
      place = team.ScanWarps(WarpSum(stored)).before;
    }
#pragma unroll 4
    for (int first = begin; first < end; first += kWarpSize) {
      const int i = first + Lane();
      const S sum = i < end ? sums[i] : SumSentinel::Value();
      const unsigned stored = __ballot_sync(kAllLanes, SumSentinel::IsTouched(sum));
      if (SumSentinel::IsTouched(sum)) {
        const unsigned own = place + __popc(stored & LanesBelow());
        out.cols[own] = span.begin + i;
        out.values[own] = T(sum);
      }
      place += __popc(stored);
    }
    TF_CSR_ASSERT(team.warp() < team.warps() - 1 || place == out.size);
    team.Sync();
  }
};

}  // namespace tf_csr_ops::cuda
