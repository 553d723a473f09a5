// Arrays of sums, on either device. Sums of 16-bit values are held in float32, which is wider than
// the result, and are rounded once at the end.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tf_csr_ops/cc/core/base/memory.h"
#include "tf_csr_ops/cc/core/base/scalar.h"
#include "tf_csr_ops/cc/core/base/semiring.h"

namespace tf_csr_ops {

template <typename T, typename From, typename Device>
void Convert(const Device& device, const From* from, int64_t count, T* to) {
  ForEach(device, count, [=] TF_CSR_DEVICE(int64_t i) { to[i] = T(from[i]); });
}

template <typename T, typename Device>
void Fill(const Device& device, T* elements, int64_t count, T value) {
  ForEach(device, count, [=] TF_CSR_DEVICE(int64_t i) { elements[i] = value; });
}

// Sets each element to the reduction of no terms.
template <typename Semiring, typename T, typename Device>
void FillWithIdentity(const Device& device, T* elements, int64_t count) {
  if constexpr (kIsPlusTimes<Semiring>) {
    device.Zero(elements, count * sizeof(T));
  } else {
    Fill(device, elements, count, T(Semiring::template Identity<Sum<T>>()));
  }
}

// Calls reduce(sums) on `count` sums of type Sum<T> that start from zero, and leaves the
// outcome in `result`. The sums are `result` itself, unless they are wider than T.
template <typename T, typename Device, typename Reduce>
void SumInto(const Device& device, T* result, int64_t count, Reduce reduce) {
  if constexpr (std::is_same_v<T, Sum<T>>) {
    device.Zero(result, count * sizeof(T));
    reduce(result);
  } else {
    const auto sums = Allocate<Sum<T>>(device.allocator(), count);
    SumInto(device, sums.get(), count, reduce);
    Convert(device, sums.get(), count, result);
  }
}

}  // namespace tf_csr_ops
