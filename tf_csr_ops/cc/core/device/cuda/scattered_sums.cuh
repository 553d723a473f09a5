// Sums in global memory that any thread may have a term for, with or without determinism.
//
// A kernel takes a *reducer* as a template parameter, and calls reducer(sum, term) on each term.
// `sum` points into an array of Reducer::Stored. The kernel need not know which kind it has.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "tf_csr_ops/cc/core/base/semiring.h"
#include "tf_csr_ops/cc/core/device/cuda/atomic_add.cuh"
#include "tf_csr_ops/cc/core/device/cuda/fixed_point.cuh"
#include "tf_csr_ops/cc/core/device/cuda/launch.cuh"
#include "tf_csr_ops/cc/core/device/wide_sums.h"

namespace tf_csr_ops::cuda {

// Reduces straight into the result.
template <typename Semiring, typename S>
struct AtomicReducer {
  using Stored = S;

  __device__ void operator()(S* sum, S term) const {
    if constexpr (!kIsPlusTimes<Semiring>) {
      // The order of the terms can change a max or min only from one zero to the other, or from one
      // NaN to another. So all zeros become +0, and all NaNs the same NaN.
      if (deterministic) term = term != term ? S(NAN) : term == 0 ? S{} : term;
    }
    AtomicReduce<Semiring>(sum, term);
  }

  bool deterministic;
};

// Makes one of the two passes of a FixedPointSum.
template <typename S>
struct FixedPointReducer {
  using Stored = FixedPointSum<S>;

  __device__ void operator()(Stored* sum, S term) const {
    if (finds_scales) {
      sum->RaiseScale(term);
    } else {
      sum->Add(term, headroom);
    }
  }

  bool finds_scales;
  int headroom;
};

// An array that receives sums. It may be empty.
template <typename S>
struct SumArray {
  S* sums;
  int64_t count;
};

template <typename S>
__global__ void RoundSumsKernel(const FixedPointSum<S>* exact, int headroom, SumArray<S> result) {
  for (int64_t i = GridThread(); i < result.count; i += GridSize()) {
    result.sums[i] = exact[i].Value(headroom);
  }
}

// Writes `results`. Under determinism no sum may have more than `max_terms` terms. One without any
// gets the identity. walk(reducer, arrays) must enqueue kernels that reduce all terms into
// `arrays`, which stand for `results`.
//
// For an ordinary sum under determinism, it calls `walk` twice, and takes scratch of twice the size
// of `results`. The terms must then have the same bits in each walk, but may come in any order.
template <typename Semiring, typename S, size_t kArrays, typename Walk>
void ReduceScattered(const Device& device, const std::array<SumArray<S>, kArrays>& results,
                     bool deterministic, int64_t max_terms, Walk walk) {
  if constexpr (kIsPlusTimes<Semiring>) {
    if (deterministic) {
      const int headroom = CeilLog2(max_terms + 1);
      std::array<Array<FixedPointSum<S>>, kArrays> scratch;
      std::array<FixedPointSum<S>*, kArrays> exact;
      for (size_t i = 0; i < kArrays; ++i) {
        scratch[i] = Allocate<FixedPointSum<S>>(device.allocator(), results[i].count);
        exact[i] = scratch[i].get();
        device.Zero(exact[i], results[i].count * sizeof(FixedPointSum<S>));
      }
      for (const bool finds_scales : {true, false}) {
        walk(FixedPointReducer<S>{finds_scales, headroom}, exact);
      }
      for (size_t i = 0; i < kArrays; ++i) {
        Launch(device, RoundSumsKernel<S>, StridedGrid(device, results[i].count), exact[i],
               headroom, results[i]);
      }
      return;
    }
  }
  std::array<S*, kArrays> sums;
  for (size_t i = 0; i < kArrays; ++i) {
    sums[i] = results[i].sums;
    FillWithIdentity<Semiring>(device, sums[i], results[i].count);
  }
  walk(AtomicReducer<Semiring, S>{deterministic}, sums);
}

}  // namespace tf_csr_ops::cuda
