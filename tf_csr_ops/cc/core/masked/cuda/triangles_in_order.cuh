// The GPU's deterministic walk. The target is X, so each sum is the dot product of a row of Y with
// a row of Z. One lane owns it and reduces its terms in a fixed order, with no atomics.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/semiring.h"
#include "tf_csr_ops/cc/core/device/cuda/launch.cuh"
#include "tf_csr_ops/cc/core/device/cuda/warp.cuh"
#include "tf_csr_ops/cc/core/masked/cuda/intersection.cuh"
#include "tf_csr_ops/cc/core/masked/cuda/warp_reduce.cuh"

namespace tf_csr_ops::cuda {

// Reduces the terms that are found by the probes first, first + stride, and so on.
template <typename Semiring, typename T>
__device__ Sum<T> SumProbes(const TriangleView<T>& view, const Intersection& rows, int first,
                            int stride) {
  const bool walks_y = rows.walks_y();
  const CsrView<T> walked = walks_y ? view.y : view.z, searched = walks_y ? view.z : view.y;
  const EntryRange walk = walks_y ? rows.y : rows.z;
  EntryRange rest = walks_y ? rows.z : rows.y;  // What is left to search, as columns ascend.
  Sum<T> sum = Semiring::template Identity<Sum<T>>();
  for (int64_t entry = walk.begin + first; entry < walk.end; entry += stride) {
    const int32_t col = walked.cols[entry];
    rest.begin = LowerBound(searched.cols, rest.begin, rest.end, col);
    if (rest.size() > 0 && searched.cols[rest.begin] == col) {
      // Combine is commutative, so it does not matter which of the two rows is the walked one.
      const Sum<T> one(walked.values[entry]), other(searched.values[rest.begin]);
      Semiring::Reduce(sum, Semiring::Combine(one, other));
    }
  }
  return sum;
}

// Each thread owns one entry of X.
template <typename Semiring, typename T>
__global__ void __launch_bounds__(kBlockSize)
    SumInOrderKernel(const __grid_constant__ TiledTriangles<T> view, Sum<T>* sums) {
  // The whole warp shares an intersection that has more probes, one such at a time. With a higher
  // limit, lanes would wait longer for the slowest. With a lower one, the warp would take turns on
  // intersections that are too short to occupy all its lanes.
  constexpr int kMaxProbesPerLane = 32;
  const int64_t entry = GridThread();
  const bool has_entry = entry < view.x_nnz;
  const int32_t tall_row = has_entry ? view.row_of(entry) : 0;
  Sum<T> sum = Semiring::template Identity<Sum<T>>();
  for (int32_t repeat = 0; repeat < view.pairing.repeats(); ++repeat) {
    const Intersection rows = has_entry ? view.Intersect(entry, tall_row, repeat) : Intersection{};
    const bool is_long = rows.probes() > kMaxProbesPerLane;
    if (!is_long) Semiring::Reduce(sum, SumProbes<Semiring>(view, rows, 0, 1));
    for (unsigned owners = __ballot_sync(kAllLanes, is_long); owners; owners &= owners - 1) {
      const int owner = __ffs(owners) - 1;
      const Sum<T> whole = ReduceWarp<Semiring>(
          SumProbes<Semiring>(view, ShuffleFrom(rows, owner), Lane(), kWarpSize));
      if (Lane() == owner) Semiring::Reduce(sum, whole);
    }
  }
  if (has_entry) sums[entry] = sum;
}

template <typename Semiring, typename T>
void SumInOrder(const Device& device, const TiledTriangles<T>& view, Sum<T>* sums) {
  Launch(device, SumInOrderKernel<Semiring, T>, {CeilDiv<int64_t>(view.x_nnz, kBlockSize)}, view,
         sums);
}

}  // namespace tf_csr_ops::cuda
