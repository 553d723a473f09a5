// Adds up values that each name the sum they belong to.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/device/cuda/atomic_add.cuh"
#include "tf_csr_ops/cc/core/device/cuda/launch.cuh"
#include "tf_csr_ops/cc/core/device/group_sums.h"
#include "tf_csr_ops/cc/core/device/tabulate.h"
#include "tf_csr_ops/cc/core/format/format.h"

namespace tf_csr_ops::cuda {

// Writes `size` sums. For each i below `count` at which addends.Exists(i), it adds addends.Value(i)
// to the sum at addends.Target(i).
template <typename Addends, typename T>
void AddUp(const Device& device, DType dtype, Addends addends, int64_t count, bool deterministic,
           T* sums, int64_t size) {
  if (size == 0) return;
  if (!deterministic) {
    device.Zero(sums, size * sizeof(T));
    return ForEach(device, count, [=] __device__(int64_t i) {
      if (addends.Exists(i)) AtomicAdd(sums + addends.Target(i), addends.Value(i));
    });
  }
  // The values become one row of a matrix, with their targets as its columns. Its transpose then
  // has a row for each sum.
  const auto row_pointers =
      Tabulate<int64_t>(device, 2, [=] TF_CSR_DEVICE(int64_t i) { return i * count; });
  const auto cols = Tabulate<int32_t>(device, count, [=] TF_CSR_DEVICE(int64_t i) {
    return addends.Exists(i) ? addends.Target(i) : 0;
  });
  const auto values = Tabulate<T>(device, count, [=] TF_CSR_DEVICE(int64_t i) {
    return addends.Exists(i) ? addends.Value(i) : T{0};
  });
  const Csr row = Csr::AssumeValid(Shape({1, size}), dtype, count, row_pointers, cols, values);
  const Csr grouped = Transpose(device, row, /*conjugate=*/false);
  SumGroups(device, grouped.values_as<T>(), count, RowGroups::Rows(grouped), sums);
}

}  // namespace tf_csr_ops::cuda
