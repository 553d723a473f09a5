// Keeping the elements that are not zero, of a dense array or of a matrix's values.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/format/format.h"
#include "tf_csr_ops/cc/core/format/keep_elements.h"

namespace tf_csr_ops {

template <typename T>
struct IsNonzero {
  TF_CSR_HOST_DEVICE bool operator()(int64_t i) const { return keep_zeros || !IsZero(values[i]); }

  const T* values;
  bool keep_zeros;
};

template <typename Device>
CanonicalCsr FromDense(const Device& device, const Shape& shape, DType dtype, const void* dense,
                       bool keep_zeros) {
  const int64_t width = shape.cols();
  const auto row_start = [=] TF_CSR_DEVICE(int64_t row) { return row * width; };
  const auto col_of = [=] TF_CSR_DEVICE(int64_t element) { return element % width; };
  return VisitDType(dtype, [&](auto zero) {
    using T = decltype(zero);
    const T* elements = static_cast<const T*>(dense);
    const int64_t count = shape.tall_rows() * width;
    const Subset kept = SubsetWhere(device, count, IsNonzero<T>{elements, keep_zeros});
    return AssumeCanonical(
        device, KeepElements(device, shape, dtype, elements, count, kept, row_start, col_of));
  });
}

template <typename Device>
CanonicalCsr Prune(const Device& device, const CanonicalCsr& m) {
  return VisitDType(m.dtype, [&](auto zero) {
    using T = decltype(zero);
    const IsNonzero<T> is_nonzero{m.values_as<T>(), /*keep_zeros=*/false};
    return KeepEntries(device, m, SubsetWhere(device, m.nnz, is_nonzero));
  });
}

}  // namespace tf_csr_ops
