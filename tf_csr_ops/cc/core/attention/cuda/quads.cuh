// How the GPU's attention reads and writes cells. A group of lanes shares a cell, and each lane has
// a *quad* of four adjacent elements. Elements beyond the end of the cell read as zero.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/attention/passes.h"
#include "tf_csr_ops/cc/core/device/cuda/packs.cuh"

namespace tf_csr_ops::cuda {

inline constexpr int kQuadSize = 4;

template <typename T>
using Quad = Pack<T, kQuadSize>;

// Whether every quad of the array is whole and aligned, so that one instruction can move it.
template <typename T>
__device__ bool HasWholeQuads(Cells<T> array) {
  return array.size % kQuadSize == 0 &&
         reinterpret_cast<uintptr_t>(array.elements) % kMaxPackBytes == 0;
}

// Loads the quad that starts at element `first` of each of the cells. All loads start before any is
// used, which hides their latency.
template <typename T, int kCount>
__device__ void LoadQuads(Cells<const T> array, const int64_t (&cells)[kCount], int64_t first,
                          Quad<T> (&quads)[kCount]) {
  if (HasWholeQuads(array) && first < array.size) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) quads[i] = Quad<T>::Load(array[cells[i]] + first);
    return;
  }
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
#pragma unroll
    for (int j = 0; j < kQuadSize; ++j) {
      quads[i].elements[j] = first + j < array.size ? array[cells[i]][first + j] : T{};
    }
  }
}

template <typename T>
__device__ void StoreQuad(const Quad<Sum<T>>& sums, Cells<T> array, int64_t cell, int64_t first) {
  const Quad<T> quad = sums.template As<T>();
  if (HasWholeQuads(array) && first < array.size) return quad.Store(array[cell] + first);
#pragma unroll
  for (int j = 0; j < kQuadSize; ++j) {
    if (first + j < array.size) array[cell][first + j] = quad.elements[j];
  }
}

// a x + b y
template <typename S>
__device__ Quad<S> Combination(S a, const Quad<S>& x, S b, const Quad<S>& y) {
  Quad<S> result;
#pragma unroll
  for (int j = 0; j < kQuadSize; ++j) result.elements[j] = a * x.elements[j] + b * y.elements[j];
  return result;
}

// The dot product of the own cell with each of the others, given to all lanes of the group. Only
// the group must call it, since the other groups of its warp may have shorter rows.
template <typename T, int kCount>
__device__ void CellDots(LaneGroups groups, CellPair<T> arrays, int64_t own_cell,
                         const int64_t (&other_cells)[kCount], Sum<T> (&dots)[kCount]) {
  using S = Sum<T>;
#pragma unroll
  for (S& dot : dots) dot = 0;
#pragma unroll 1
  for (int64_t first = groups.rank() * kQuadSize; first < arrays.own.size;
       first += groups.lanes() * kQuadSize) {
    Quad<T> own[1], others[kCount];
    LoadQuads(arrays.own, {own_cell}, first, own);
    LoadQuads(arrays.other, other_cells, first, others);
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
#pragma unroll
      for (int j = 0; j < kQuadSize; ++j) {
        dots[i] = fma(S(own[0].elements[j]), S(others[i].elements[j]), dots[i]);
      }
    }
  }
  const unsigned my_group = kAllLanes >> (kWarpSize - groups.lanes()) << groups.FirstLaneOf(Lane());
  for (int step = 1; step < groups.lanes(); step *= 2) {
#pragma unroll
    for (S& dot : dots) dot += __shfl_xor_sync(my_group, dot, step);
  }
}

}  // namespace tf_csr_ops::cuda
