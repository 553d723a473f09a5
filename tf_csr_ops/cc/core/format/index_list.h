// Indices along one axis, as a user gives them: a negative one counts from the end.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/csr.h"
#include "tf_csr_ops/cc/core/base/error.h"
#include "tf_csr_ops/cc/core/device/tabulate.h"

namespace tf_csr_ops {

TF_CSR_HOST_DEVICE inline int64_t FromFront(int64_t index, int64_t size) {
  return index < 0 ? index + size : index;
}

TF_CSR_HOST_DEVICE inline bool IsOutside(int64_t index, int64_t size) {
  return index < -size || index >= size;
}

[[noreturn]] inline void RejectIndex(int64_t index, int axis, const Shape& shape) {
  Reject("index ", index, " is outside axis ", axis, " of shape ", shape);
}

// `indices` is in the device's memory. It waits for a GPU's stream.
template <typename Device>
void CheckIndexList(const Device& device, const int64_t* indices, int64_t count, int axis,
                    const Shape& shape) {
  const int64_t size = shape.dims()[axis];
  const int64_t bad = FindFirst(
      device, count, [=] TF_CSR_DEVICE(int64_t i) { return IsOutside(indices[i], size); });
  if (bad < count) RejectIndex(ReadOnHost(device, indices + bad), axis, shape);
}

// A pattern with one row, whose columns are col_of(i) for each i below `count`. They must be below
// `width`, but may repeat and be in any order.
template <typename Device, typename ColOf>
Csr OneRow(const Device& device, int64_t count, int64_t width, ColOf col_of) {
  const auto ends =
      Tabulate<int64_t>(device, 2, [=] TF_CSR_DEVICE(int64_t i) { return i * count; });
  constexpr DType kAnyDType = DType::kFloat32;  // A pattern has no values.
  return Csr::AssumeValid(Shape({1, width}), kAnyDType, count, ends,
                          Tabulate<int32_t>(device, count, col_of), nullptr);
}

}  // namespace tf_csr_ops
