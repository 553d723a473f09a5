// How a warp reads rows of a dense matrix. Each lane loads a *pack* of adjacent elements with one
// instruction, and a group of neighbouring lanes takes neighbouring packs of one row.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <type_traits>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/base/scalar.h"
#include "tf_csr_ops/cc/core/base/semiring.h"
#include "tf_csr_ops/cc/core/device/cuda/warp.cuh"

namespace tf_csr_ops::cuda {

inline constexpr int kMaxPackBytes = 16;  // The most that a lane can load at once.

template <typename T, int kSize>
struct alignas(std::min<int>(kSize * sizeof(T), kMaxPackBytes)) Pack {
  __device__ static Pack Load(const T* from) {
    TF_CSR_ASSERT(reinterpret_cast<uintptr_t>(from) % alignof(Pack) == 0);
    return *reinterpret_cast<const Pack*>(from);
  }

  __device__ void Store(T* to) const {
    TF_CSR_ASSERT(reinterpret_cast<uintptr_t>(to) % alignof(Pack) == 0);
    *reinterpret_cast<Pack*>(to) = *this;
  }

  template <typename To>
  __device__ Pack<To, kSize> As() const {
    Pack<To, kSize> converted;
#pragma unroll
    for (int i = 0; i < kSize; ++i) converted.elements[i] = To(elements[i]);
    return converted;
  }

  __device__ Pack& operator+=(const Pack& other) {
#pragma unroll
    for (int i = 0; i < kSize; ++i) elements[i] += other.elements[i];
    return *this;
  }

  T elements[kSize];
};

// Makes each sum the reduction of no terms.
template <typename Semiring, typename S, int kSize>
__device__ void SetToIdentity(Pack<S, kSize>& sums) {
#pragma unroll
  for (int i = 0; i < kSize; ++i) sums.elements[i] = Semiring::template Identity<S>();
}

// Reduces terms[i] into sums[i], for each i.
template <typename Semiring, typename S, int kSize>
__device__ void ReducePack(Pack<S, kSize>& sums, const Pack<S, kSize>& terms) {
#pragma unroll
  for (int i = 0; i < kSize; ++i) Semiring::Reduce(sums.elements[i], terms.elements[i]);
}

// Reduces the term Combine(scale, y[i]) into sums[i], for each i. S is Sum<T>.
template <typename Semiring, typename S, typename T, int kSize>
__device__ void ReduceScaled(Pack<S, kSize>& sums, S scale, const Pack<T, kSize>& y) {
#pragma unroll
  for (int i = 0; i < kSize; ++i) {
    Semiring::Reduce(sums.elements[i], Semiring::Combine(scale, S(y.elements[i])));
  }
}

inline bool AreAligned(std::initializer_list<const void*> pointers) {
  return std::all_of(pointers.begin(), pointers.end(), [](const void* pointer) {
    return reinterpret_cast<uintptr_t>(pointer) % kMaxPackBytes == 0;
  });
}

// Calls `visit` with the pack size for matrices of type T and this width, as an integral_constant.
// Packs are as large as a load can be if every row of every matrix starts on such a boundary, and
// otherwise have one element.
template <typename T, typename Visit>
void VisitPackSize(int32_t width, std::initializer_list<const void*> matrices, Visit visit) {
  constexpr int kFull = kMaxPackBytes / sizeof(T);
  if (width % kFull == 0 && AreAligned(matrices)) {
    visit(std::integral_constant<int, kFull>{});
  } else {
    visit(std::integral_constant<int, 1>{});
  }
}

// Divides a warp into equal groups of lanes (see warp.cuh), each of which reads one row at a time.
class LaneGroups {
 public:
  // A group gets a lane for each of a row's packs, rounded up to a power of two and kept within the
  // bounds, which must be powers of two as well.
  LaneGroups(int32_t packs, int min_lanes, int max_lanes)
      : shift_(CeilLog2(std::clamp(packs, min_lanes, max_lanes))) {
    TF_CSR_ASSERT(lanes() <= max_lanes && max_lanes <= kWarpSize);
  }

  // The lanes in a group, and the groups in a warp or in a part of one.
  TF_CSR_HOST_DEVICE int lanes() const { return 1 << shift_; }
  TF_CSR_HOST_DEVICE int count() const { return kWarpSize >> shift_; }
  __device__ int CountIn(int lanes) const { return lanes >> shift_; }

  // Which group of its warp the calling lane is in, and which lane of that group it is.
  __device__ int index() const { return Lane() >> shift_; }
  __device__ int rank() const { return Lane() & (lanes() - 1); }

  // The first lane of the group that `lane` is in.
  __device__ int FirstLaneOf(int lane) const { return lane & -lanes(); }

 private:
  int shift_;  // A group has 2^shift_ lanes.
};

}  // namespace tf_csr_ops::cuda
