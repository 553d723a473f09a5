// Sums of matrices. Only the merging of two patterns that differ has a kernel for each device.
#pragma once

#include <cstdint>
#include <optional>

#include "tf_csr_ops/cc/core/device/tabulate.h"
#include "tf_csr_ops/cc/core/structure/same_pattern.h"
#include "tf_csr_ops/cc/core/structure/structure.h"

namespace tf_csr_ops {

template <typename T>
TF_CSR_HOST_DEVICE T Plus(T x, T y) {
  Sum<T> sum(x);
  sum += Sum<T>(y);
  return T(sum);
}

// The sum of two matrices of one shape, which both have entries. They may both be patterns.
TF_CSR_ON_EACH_DEVICE(Csr Merge(const Device& device, const CanonicalCsr& a,
                                const CanonicalCsr& b));

template <typename T, typename Device>
Csr AddByPositionAs(const Device& device, const Csr& a, const Csr& b) {
  const T *x = a.values_as<T>(), *y = b.values_as<T>();
  return a.WithValues(
      Tabulate<T>(device, a.nnz, [=] TF_CSR_DEVICE(int64_t i) { return Plus(x[i], y[i]); }));
}

// The sum of two matrices of one shape, if that needs no merging.
template <typename Device>
std::optional<Csr> AddWithoutMerging(const Device& device, const Csr& a, const Csr& b) {
  if (a.nnz == 0 || b.nnz == 0) return a.nnz > 0 ? a : b;
  if (!HaveSamePattern(device, a, b)) return std::nullopt;
  if (!a.values) return a;
  return VisitDType(a.dtype,
                    [&](auto zero) { return AddByPositionAs<decltype(zero)>(device, a, b); });
}

template <typename Device>
CanonicalCsr Add(const Device& device, const CanonicalCsr& a, const CanonicalCsr& b) {
  TF_CSR_ASSERT(a.dtype == b.dtype);
  const Dims batch_dims = ElementwiseShape(a.shape, b.shape, "add").batch_dims();
  const CanonicalCsr x = RepeatCanonical(device, a, batch_dims);
  const CanonicalCsr y = RepeatCanonical(device, b, batch_dims);
  const std::optional<Csr> sum = AddWithoutMerging(device, x, y);
  return AssumeCanonical(device, sum ? *sum : Merge(device, x, y));
}

template <typename Device>
Csr AddInStoredOrder(const Device& device, const ValidatedCsr& validated_a,
                     const ValidatedCsr& validated_b) {
  const Csr &a = validated_a.matrix, &b = validated_b.matrix;
  CheckSameDType(a.dtype, b.dtype);
  if (a.shape.dims() != b.shape.dims()) Reject("cannot add shapes ", a.shape, " and ", b.shape);
  if (const std::optional<Csr> sum = AddWithoutMerging(device, a, b)) return *sum;
  return Merge(device, Canonical(device, validated_a), Canonical(device, validated_b));
}

}  // namespace tf_csr_ops
