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

// Calls write(sums), which must write all of `count` sums of type Sum<T>, and leaves the outcome in
// `result`. The sums are `result` itself, unless they are wider than T.
template <typename T, typename Device, typename Write>
void WriteSums(const Device& device, T* result, int64_t count, Write write) {
  if constexpr (std::is_same_v<T, Sum<T>>) {
    write(result);
  } else {
    const auto sums = Allocate<Sum<T>>(device.allocator(), count);
    write(sums.get());
    Convert(device, sums.get(), count, result);
  }
}

// The same for a reduce(sums) that needs the sums to start from zero.
template <typename T, typename Device, typename Reduce>
void SumInto(const Device& device, T* result, int64_t count, Reduce reduce) {
  WriteSums(device, result, count, [&](Sum<T>* sums) {
    device.Zero(sums, count * sizeof(Sum<T>));
    reduce(sums);
  });
}

}  // namespace tf_csr_ops
