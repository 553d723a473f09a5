// CompactColumns marks the columns in use in a bitmap, which then tells each one's new number. For
// a few entries in a very wide matrix it sorts them instead.
#pragma once

#include <cstdint>
#include <utility>

#include "tf_csr_ops/cc/core/device/subset.h"
#include "tf_csr_ops/cc/core/device/tabulate.h"
#include "tf_csr_ops/cc/core/minibatch/minibatch.h"
#include "tf_csr_ops/cc/core/structure/structure.h"

namespace tf_csr_ops {

// The distinct columns of a matrix, whose rows need not be sorted.
struct DistinctColumns {
  int64_t count;
  Array<int64_t> columns;       // In ascending order.
  Array<const int32_t> places;  // For each entry, where its column is among them.
};

template <typename Device>
Array<int64_t> Widen(const Device& device, const int32_t* cols, int64_t count) {
  return Tabulate<int64_t>(device, count, [=] TF_CSR_DEVICE(int64_t i) { return cols[i]; });
}

template <typename Device>
DistinctColumns DistinctByBitmap(const Device& device, const Csr& m) {
  constexpr int kWordBits = SubsetView::kWordBits;
  const int64_t width = m.shape.cols();
  const int32_t* cols = m.cols.get();
  const Subset subset = SubsetOfNumbers(device, cols, m.nnz, width);
  const SubsetView used = subset.view();
  const auto columns = Allocate<int64_t>(device.allocator(), subset.size);
  int64_t* listed = columns.get();
  ForEach(device, Subset::WordCount(width), [=] TF_CSR_DEVICE(int64_t w) {
    used.ForEachMember(w * kWordBits, (w + 1) * kWordBits,
                       [=](int64_t col, int64_t place) { listed[place] = col; });
  });
  const auto place_of = [=] TF_CSR_DEVICE(int64_t entry) { return used.CountBefore(cols[entry]); };
  return {subset.size, columns, Tabulate<int32_t>(device, m.nnz, place_of)};
}

template <typename Device>
DistinctColumns FindDistinctColumns(const Device& device, const Csr& m) {
  if (IsWorthABitmap(m.shape.cols(), m.nnz)) return DistinctByBitmap(device, m);
  const CanonicalCsr used = ColumnsInUse(device, m, RowGroups::Whole(m));
  return {used.nnz, Widen(device, used.cols.get(), used.nnz),
          Relabel(device, m, RowGroups::Whole(m), used).cols};
}

inline Csr WithColumns(Csr m, Array<const int32_t> cols, int64_t width) {
  m.shape = Shape(m.shape.batch_dims(), m.shape.rows(), width);
  m.cols = std::move(cols);
  return m;
}

template <typename Device>
Renumbered CompactColumns(const Device& device, const CanonicalCsr& m) {
  const DistinctColumns distinct = FindDistinctColumns(device, m);
  return {AssumeCanonical(device, WithColumns(m, distinct.places, distinct.count)),
          distinct.columns};
}

template <typename Device>
Renumbered ColumnPerEntry(const Device& device, const CanonicalCsr& m) {
  const auto cols = Tabulate<int32_t>(device, m.nnz, [] TF_CSR_DEVICE(int64_t i) { return i; });
  return {AssumeCanonical(device, WithColumns(m, cols, m.nnz)), Widen(device, m.cols.get(), m.nnz)};
}

}  // namespace tf_csr_ops
