// Making a matrix of some of the elements of a dense array, or of some entries of another matrix.
// Each function here waits for a GPU's stream, to learn how many those are.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/device/new_entries.h"
#include "tf_csr_ops/cc/core/device/subset.h"
#include "tf_csr_ops/cc/core/device/tabulate.h"
#include "tf_csr_ops/cc/core/format/format.h"

namespace tf_csr_ops {

// Keeps those of `count` elements that are in `subset`, in their order. Rows start at
// row_start(tall_row) in `values`, and an element's column is col_of(element).
template <typename T, typename Device, typename RowStart, typename ColOf>
Csr KeepElements(const Device& device, const Shape& shape, DType dtype, const T* values,
                 int64_t count, const Subset& subset, RowStart row_start, ColOf col_of) {
  const SubsetView kept = subset.view();
  const auto row_pointers = Tabulate<int64_t>(
      device, shape.tall_rows() + int64_t{1},
      [=] TF_CSR_DEVICE(int64_t row) { return kept.CountBefore(row_start(row)); });
  const NewEntries<T> entries(device, subset.size);
  const auto to = entries.writer();
  ForEachRange(device, count, [=] TF_CSR_DEVICE(int64_t begin, int64_t end) {
    kept.ForEachMember(begin, end, [=](int64_t element, int64_t place) {
      to.cols[place] = col_of(element);
      to.values[place] = values[element];
    });
  });
  return entries.AsMatrix(shape, dtype, row_pointers);
}

// KeepElements for the entries of a matrix. The result has the rows of `m`, and this shape.
template <typename Device, typename ColOf>
Csr KeepAndRenumber(const Device& device, const Csr& m, const Subset& subset, const Shape& shape,
                    ColOf col_of) {
  const int64_t* row_pointers = m.row_pointers.get();
  const auto row_start = [=] TF_CSR_DEVICE(int64_t row) { return row_pointers[row]; };
  return VisitDType(m.dtype, [&](auto zero) {
    return KeepElements(device, shape, m.dtype, m.values_as<decltype(zero)>(), m.nnz, subset,
                        row_start, col_of);
  });
}

// The entries of `m` whose places are in `subset`.
template <typename Device>
CanonicalCsr KeepEntries(const Device& device, const CanonicalCsr& m, const Subset& subset) {
  if (subset.size == m.nnz) return m;
  const int32_t* cols = m.cols.get();
  const auto col_of = [=] TF_CSR_DEVICE(int64_t entry) { return cols[entry]; };
  return AssumeCanonical(device, KeepAndRenumber(device, m, subset, m.shape, col_of));
}

// The entries for which holds(tall_row, entry).
template <typename Device, typename Predicate>
Subset EntriesWhere(const Device& device, const Csr& m, Predicate holds) {
  const auto storage = Allocate<bool>(device.allocator(), m.nnz);
  bool* flags = storage.get();
  ForEachEntry(device, m, [=] TF_CSR_DEVICE(int32_t tall_row, int64_t entry) {
    flags[entry] = holds(tall_row, entry);
  });
  return SubsetWhere(device, m.nnz, [=] TF_CSR_DEVICE(int64_t i) { return flags[i]; });
}

}  // namespace tf_csr_ops
