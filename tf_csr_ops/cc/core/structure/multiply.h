// The elementwise product. Each piece of a row of the smaller operand finds its start in the
// other's row, and is merged with it from there.
#pragma once

#include <cstdint>
#include <utility>

#include "tf_csr_ops/cc/core/format/keep_elements.h"
#include "tf_csr_ops/cc/core/structure/same_pattern.h"
#include "tf_csr_ops/cc/core/structure/structure.h"

namespace tf_csr_ops {

template <typename T>
TF_CSR_HOST_DEVICE T Times(T x, T y) {
  return T(Sum<T>(x) * Sum<T>(y));
}

template <typename T, typename Device>
CanonicalCsr MultiplyAs(const Device& device, const CanonicalCsr& smaller,
                        const CanonicalCsr& larger) {
  const CsrView<T> a(smaller), b(larger);
  // A product for each of the smaller operand's entries. Those that meet none are dropped later.
  const auto product_storage = Allocate<T>(device.allocator(), smaller.nnz);
  const CanonicalCsr all = AssumeCanonical(device, smaller.WithValues(product_storage));
  T* products = product_storage.get();
  if (HaveSamePattern(device, smaller, larger)) {
    ForEach(device, smaller.nnz,
            [=] TF_CSR_DEVICE(int64_t i) { products[i] = Times(a.values[i], b.values[i]); });
    return all;
  }
  const auto flag_storage = Allocate<bool>(device.allocator(), smaller.nnz);
  bool* is_common = flag_storage.get();
  device.Zero(is_common, smaller.nnz);
  ForEachPiece(device, smaller, [=] TF_CSR_DEVICE(int32_t row, EntryRange piece) {
    const EntryRange other = b.Row(row);
    const bool starts_row = piece.size() > 1 && piece.begin == a.row_pointers[row];
    int64_t i = piece.begin, j = starts_row ? other.begin : b.Find(row, a.cols[i]).entry;
    while (i < piece.end && j < other.end) {
      if (a.cols[i] < b.cols[j]) {
        ++i;
      } else if (b.cols[j] < a.cols[i]) {
        ++j;
      } else {
        is_common[i] = true;
        products[i] = Times(a.values[i], b.values[j]);
        ++i, ++j;
      }
    }
  });
  const auto is_kept = [=] TF_CSR_DEVICE(int64_t entry) { return is_common[entry]; };
  return KeepEntries(device, all, SubsetWhere(device, smaller.nnz, is_kept));
}

template <typename Device>
CanonicalCsr Multiply(const Device& device, const CanonicalCsr& a, const CanonicalCsr& b) {
  TF_CSR_ASSERT(a.dtype == b.dtype);
  const Dims batch_dims = ElementwiseShape(a.shape, b.shape, "multiply").batch_dims();
  CanonicalCsr smaller = RepeatCanonical(device, a, batch_dims);
  CanonicalCsr larger = RepeatCanonical(device, b, batch_dims);
  if (smaller.nnz > larger.nnz) std::swap(smaller, larger);
  return VisitDType(a.dtype,
                    [&](auto zero) { return MultiplyAs<decltype(zero)>(device, smaller, larger); });
}

}  // namespace tf_csr_ops
