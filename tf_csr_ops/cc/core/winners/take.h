// Take, written once for both devices.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/winners/winners.h"

namespace tf_csr_ops {

template <typename T, typename Device>
void TakeAs(const Device& device, const T* source, Positions positions, T* taken) {
  ForEach(device, positions.count, [=] TF_CSR_DEVICE(int64_t i) {
    taken[i] = positions.IsInside(i) ? source[positions.at[i]] : positions.Outside<T>(i);
  });
}

template <typename Device>
void Take(const Device& device, DType dtype, const void* source, Positions positions, void* taken) {
  VisitFloatOrDouble(dtype, [&](auto zero) {
    using T = decltype(zero);
    TakeAs(device, static_cast<const T*>(source), positions, static_cast<T*>(taken));
  });
}

}  // namespace tf_csr_ops
