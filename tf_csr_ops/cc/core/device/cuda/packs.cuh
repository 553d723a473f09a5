// Rows of a dense matrix, read a *pack* of adjacent elements to a lane.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <type_traits>

#include "tf_csr_ops/cc/core/base/scalar.h"
#include "tf_csr_ops/cc/core/device/cuda/warp.cuh"

namespace tf_csr_ops::cuda {

inline constexpr int kMaxPackBytes = 16;  // The widest load.

template <typename T, int kSize>
struct alignas(std::min<int>(kSize * sizeof(T), kMaxPackBytes)) Pack {
  __device__ static Pack Load(const T* from) { return *reinterpret_cast<const Pack*>(from); }
  __device__ void Store(T* to) const { *reinterpret_cast<Pack*>(to) = *this; }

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

  template <typename Narrow>
  __device__ void AddProduct(T scale, const Pack<Narrow, kSize>& other) {
#pragma unroll
    for (int i = 0; i < kSize; ++i) elements[i] += scale * T(other.elements[i]);
  }

  T elements[kSize];
};

template <typename S>
__device__ S NotANumber() {
  S value;
  memset(&value, 0xff, sizeof(value));
  return value;
}

inline bool AreAligned(std::initializer_list<const void*> pointers) {
  return std::all_of(pointers.begin(), pointers.end(), [](const void* pointer) {
    return reinterpret_cast<uintptr_t>(pointer) % kMaxPackBytes == 0;
  });
}

// Calls visit(zero, size) with the type of `dtype` and the largest pack that all rows start with.
template <typename Visit>
void VisitPacks(DType dtype, int32_t width, std::initializer_list<const void*> matrices,
                Visit visit) {
  VisitDType(dtype, [&](auto zero) {
    constexpr int kFull = kMaxPackBytes / sizeof(zero);
    if (width % kFull == 0 && AreAligned(matrices)) {
      visit(zero, std::integral_constant<int, kFull>{});
    } else {
      visit(zero, std::integral_constant<int, 1>{});
    }
  });
}

// A warp as *groups* of lanes, each of which reads one row at a time.
class LaneGroups {
 public:
  // With a lane for each of a row's packs, within bounds that are powers of two.
  LaneGroups(int32_t packs, int min_lanes, int max_lanes)
      : shift_(CeilLog2(std::clamp(packs, min_lanes, max_lanes))) {}

  TF_CSR_HOST_DEVICE int lanes() const { return 1 << shift_; }
  TF_CSR_HOST_DEVICE int count() const { return kWarpSize >> shift_; }
  __device__ int CountIn(int lanes) const { return lanes >> shift_; }
  __device__ int index() const { return Lane() >> shift_; }
  __device__ int rank() const { return Lane() & (lanes() - 1); }
  __device__ int FirstLaneOf(int lane) const { return lane & -lanes(); }

 private:
  int shift_;
};

}  // namespace tf_csr_ops::cuda
