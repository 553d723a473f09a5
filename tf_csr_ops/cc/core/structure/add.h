// Sums of matrices. Each entry finds its place by a search in the other operand's row, so the work
// divides evenly however long the rows are.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/device/new_entries.h"
#include "tf_csr_ops/cc/core/device/tabulate.h"
#include "tf_csr_ops/cc/core/structure/structure.h"

namespace tf_csr_ops {

template <typename T>
TF_CSR_HOST_DEVICE T Plus(T x, T y) {
  Sum<T> sum(x);
  sum += Sum<T>(y);
  return T(sum);
}

// The operands have one shape, and may both be patterns. An entry's place in the result is the
// number of A's entries before it, plus the number of entries before it that only B has.
template <typename T, typename Device>
CanonicalCsr AddAs(const Device& device, const CanonicalCsr& a_matrix,
                   const CanonicalCsr& b_matrix) {
  const CsrView<T> a(a_matrix), b(b_matrix);
  // For each entry of B, and for the end, how many before it are not in A.
  const auto storage = Allocate<int64_t>(device.allocator(), b_matrix.nnz + 1);
  int64_t* new_before = storage.get();
  device.Zero(new_before, sizeof(int64_t));
  ForEachEntry(device, b_matrix, [=] TF_CSR_HOST_DEVICE(int32_t row, int64_t entry) {
    new_before[entry + 1] = !a.Find(row, b.cols[entry]).stored;
  });
  PrefixSum(device, new_before + 1, b_matrix.nnz);

  const auto row_pointers = Tabulate<int64_t>(
      device, a_matrix.shape.tall_rows() + int64_t{1}, [=] TF_CSR_HOST_DEVICE(int64_t row) {
        return a.row_pointers[row] + new_before[b.row_pointers[row]];
      });
  const int64_t nnz = a_matrix.nnz + ReadOnHost(device, new_before + b_matrix.nnz);
  const NewEntries<T> entries(device, nnz, a.values || b.values);
  const auto write = entries.writer();
  ForEachEntry(device, a_matrix, [=] TF_CSR_HOST_DEVICE(int32_t row, int64_t entry) {
    const auto in_b = b.Find(row, a.cols[entry]);
    write(entry + new_before[in_b.entry], a.cols[entry], [&] {
      return in_b.stored ? Plus(a.values[entry], b.values[in_b.entry]) : a.values[entry];
    });
  });
  ForEachEntry(device, b_matrix, [=] TF_CSR_HOST_DEVICE(int32_t row, int64_t entry) {
    if (new_before[entry + 1] == new_before[entry]) return;
    write(a.Find(row, b.cols[entry]).entry + new_before[entry], b.cols[entry],
          [&] { return b.values[entry]; });
  });
  return AssumeCanonical(device, entries.AsMatrix(a_matrix.shape, a_matrix.dtype, row_pointers));
}

template <typename Device>
CanonicalCsr Add(const Device& device, const CanonicalCsr& a, const CanonicalCsr& b) {
  TF_CSR_ASSERT(a.dtype == b.dtype);
  const Dims batch_dims = SumShape(a.shape, b.shape).batch_dims();
  return VisitDType(a.dtype, [&](auto zero) {
    return AddAs<decltype(zero)>(device, RepeatCanonical(device, a, batch_dims),
                                 RepeatCanonical(device, b, batch_dims));
  });
}

template <typename T, typename Device>
bool AreEqual(const Device& device, const T* x, const T* y, int64_t count) {
  if (x == y) return true;
  const auto differ = [=] TF_CSR_HOST_DEVICE(int64_t i) { return x[i] != y[i]; };
  return FindFirst(device, count, differ) == count;
}

template <typename T, typename Device>
Csr AddByPosition(const Device& device, const Csr& a, const Csr& b) {
  const T *x = a.values_as<T>(), *y = b.values_as<T>();
  return a.WithValues(
      Tabulate<T>(device, a.nnz, [=] TF_CSR_HOST_DEVICE(int64_t i) { return Plus(x[i], y[i]); }));
}

template <typename Device>
Csr AddInStoredOrder(const Device& device, const ValidatedCsr& validated_a,
                     const ValidatedCsr& validated_b) {
  const Csr &a = validated_a.matrix, &b = validated_b.matrix;
  CheckSameDType(a.dtype, b.dtype);
  if (a.shape.dims() != b.shape.dims()) Reject("cannot add shapes ", a.shape, " and ", b.shape);
  if (a.nnz == 0 || b.nnz == 0) return a.nnz > 0 ? a : b;
  if (a.nnz == b.nnz && AreEqual(device, a.cols.get(), b.cols.get(), a.nnz) &&
      AreEqual(device, a.row_pointers.get(), b.row_pointers.get(), a.shape.tall_rows())) {
    return VisitDType(a.dtype,
                      [&](auto zero) { return AddByPosition<decltype(zero)>(device, a, b); });
  }
  return Add(device, Canonical(device, validated_a), Canonical(device, validated_b));
}

}  // namespace tf_csr_ops
