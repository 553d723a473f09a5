#pragma once

#include <cstdint>
#include <type_traits>

#include "tf_csr_ops/cc/core/base/memory.h"
#include "tf_csr_ops/cc/core/base/scalar.h"

namespace tf_csr_ops {

template <typename T, typename From, typename Device>
void Convert(const Device& device, const From* from, int64_t count, T* to) {
  ForEach(device, count, [=] TF_CSR_HOST_DEVICE(int64_t i) { to[i] = T(from[i]); });
}

// Calls add(sums) on zeros of type Sum<T>, and leaves the outcome in `result`.
template <typename T, typename Device, typename Add>
void SumInto(const Device& device, T* result, int64_t count, Add add) {
  if constexpr (std::is_same_v<T, Sum<T>>) {
    device.Zero(result, count * sizeof(T));
    add(result);
  } else {
    const auto sums = Allocate<Sum<T>>(device.allocator(), count);
    SumInto(device, sums.get(), count, add);
    Convert(device, sums.get(), count, result);
  }
}

}  // namespace tf_csr_ops
