// How the GPU's attention reads and writes cells. A group of lanes shares a cell, and each lane has
// a *quad* of four adjacent elements. Elements beyond the end of the cell read as zero.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tf_csr_ops/cc/core/attention/passes.h"
#include "tf_csr_ops/cc/core/device/cuda/packs.cuh"

namespace tf_csr_ops::cuda {

inline constexpr int kQuadSize = 4;
// The elements that a whole warp covers. A wider cell is cut into *panels* of this size.
inline constexpr int kPanelSize = kWarpSize * kQuadSize;

template <typename T>
using Quad = Pack<T, kQuadSize>;

// One lane's elements of a dense array: the same quad of the same head in every row. T is const for
// an array that is only read.
template <typename T>
class LaneSlice {
 public:
  using Elements = Quad<std::remove_const_t<T>>;

  // Row 0 of the slice starts at element `first` of `cell`. A row must have less than 4 GiB.
  __device__ LaneSlice(Cells<T> array, int32_t heads, int64_t cell, uint32_t first)
      : start_(Formed(array[cell] + first)),
        row_bytes_(sizeof(T) * heads * array.size),
        count_(int64_t{array.size} - first),
        is_aligned_(array.size % kQuadSize == 0 &&
                    reinterpret_cast<uintptr_t>(array.elements) % alignof(Elements) == 0) {}

  // All loads start before any is used, which hides their latency.
  template <int kCount>
  __device__ void Load(const uint32_t (&rows)[kCount], Elements (&quads)[kCount]) const {
    if (IsWhole()) {
#pragma unroll
      for (int i = 0; i < kCount; ++i) quads[i] = Elements::Load(InRow(rows[i]));
      return;
    }
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
#pragma unroll
      for (int j = 0; j < kQuadSize; ++j)
        quads[i].elements[j] = j < count_ ? InRow(rows[i])[j] : T{};
    }
  }

  __device__ Elements LoadFirstRow() const {
    Elements quads[1];
    Load({0}, quads);
    return quads[0];
  }

  template <typename S>
  __device__ void StoreFirstRow(const Quad<S>& sums) const {
    const Elements quad = sums.template As<T>();
    if (IsWhole()) return quad.Store(start_);
#pragma unroll
    for (int j = 0; j < kQuadSize; ++j) {
      if (j < count_) start_[j] = quad.elements[j];
    }
  }

 private:
  // Whether one instruction can move the lane's elements of a row.
  __device__ bool IsWhole() const { return is_aligned_ && count_ > 0; }

  __device__ const T* InRow(uint32_t row) const {
    return reinterpret_cast<const T*>(reinterpret_cast<const char*>(start_) +
                                      uint64_t{row} * row_bytes_);
  }

  T* start_;
  uint32_t row_bytes_;
  // The elements from the slice's first to the end of the cell. It may be negative.
  int32_t count_;
  bool is_aligned_;
};

template <typename S, int kSize>
__device__ Pack<S, kSize> Scaled(S factor, Pack<S, kSize> x) {
#pragma unroll
  for (S& element : x.elements) element *= factor;
  return x;
}

// a x + b y
template <typename S, int kSize>
__device__ Pack<S, kSize> Combination(S a, const Pack<S, kSize>& x, S b, const Pack<S, kSize>& y) {
  Pack<S, kSize> result;
#pragma unroll
  for (int j = 0; j < kSize; ++j) result.elements[j] = a * x.elements[j] + b * y.elements[j];
  return result;
}

// Adds the dot product of `x` with each of `others` to its element of `dots`.
template <typename S, typename T, int kCount>
__device__ void AddDots(const Quad<T>& x, const Quad<T> (&others)[kCount], S (&dots)[kCount]) {
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
#pragma unroll
    for (int j = 0; j < kQuadSize; ++j) {
      dots[i] = fma(S(x.elements[j]), S(others[i].elements[j]), dots[i]);
    }
  }
}

}  // namespace tf_csr_ops::cuda
