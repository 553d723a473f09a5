// Whether two matrices of one shape store the same positions in the same order. Elementwise
// arithmetic then needs no search.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/csr.h"

namespace tf_csr_ops {

template <typename T, typename Device>
bool AreEqual(const Device& device, const T* x, const T* y, int64_t count) {
  if (x == y) return true;
  const auto differ = [=] TF_CSR_DEVICE(int64_t i) { return x[i] != y[i]; };
  return FindFirst(device, count, differ) == count;
}

// It may wait for a GPU's stream.
template <typename Device>
bool HaveSamePattern(const Device& device, const Csr& a, const Csr& b) {
  return a.nnz == b.nnz &&
         AreEqual(device, a.row_pointers.get(), b.row_pointers.get(), a.shape.tall_rows()) &&
         AreEqual(device, a.cols.get(), b.cols.get(), a.nnz);
}

}  // namespace tf_csr_ops
