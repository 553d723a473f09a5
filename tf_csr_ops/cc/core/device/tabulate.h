// Building an array from a function of the index, on either device.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/host_device.h"
#include "tf_csr_ops/cc/core/base/memory.h"

namespace tf_csr_ops {

// An array of function(i) for each i in [0, count).
template <typename T, typename Device, typename Function>
Array<T> Tabulate(const Device& device, int64_t count, Function function) {
  const auto result = Allocate<T>(device.allocator(), count);
  T* elements = result.get();
  ForEach(device, count, [=] TF_CSR_DEVICE(int64_t i) { elements[i] = function(i); });
  return result;
}

}  // namespace tf_csr_ops
