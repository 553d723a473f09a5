// Selecting columns, by a slice or by a list.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/format/excerpts.h"
#include "tf_csr_ops/cc/core/format/index_list.h"
#include "tf_csr_ops/cc/core/format/keep_elements.h"
#include "tf_csr_ops/cc/core/indexing/indexing.h"
#include "tf_csr_ops/cc/core/structure/structure.h"

namespace tf_csr_ops {

template <typename Device>
CanonicalCsr SliceColumns(const Device& device, const CanonicalCsr& m, const AxisKey& key) {
  const Shape shape(m.shape.batch_dims(), m.shape.rows(), key.count);
  const int32_t* cols = m.cols.get();
  const int32_t start = key.start, step = key.step, count = key.count;
  if (step == 1) {  // The usual slice needs no division.
    const auto col_of = [=] TF_CSR_DEVICE(int64_t entry) { return cols[entry] - start; };
    const Subset kept = SubsetWhere(device, m.nnz, [=] TF_CSR_DEVICE(int64_t entry) {
      return static_cast<uint32_t>(cols[entry] - start) < static_cast<uint32_t>(count);
    });
    return AssumeCanonical(device, KeepAndRenumber(device, m, kept, shape, col_of));
  }
  const auto col_of = [=] TF_CSR_DEVICE(int64_t entry) { return (cols[entry] - start) / step; };
  const Subset kept = SubsetWhere(device, m.nnz, [=] TF_CSR_DEVICE(int64_t entry) {
    const int32_t offset = cols[entry] - start;
    return offset % step == 0 &&
           (static_cast<uint32_t>(offset / step) < static_cast<uint32_t>(count));
  });
  const Csr sliced = KeepAndRenumber(device, m, kept, shape, col_of);
  return step > 0 ? AssumeCanonical(device, sliced) : Canonicalize(device, sliced);
}

// Takes the columns that `list` has in its one row, from a matrix with one member.
//
// It first drops the entries of all other columns. That is all it takes if the list ascends.
// Otherwise the listed columns are taken as rows of the transpose, which is then transposed back.
// That brings each row into order without a comparison, however the list is ordered or repeated.
template <typename Device>
Csr TakeListedColumns(const Device& device, const Csr& m, const Csr& list) {
  const Subset subset = SubsetOfNumbers(device, list.cols.get(), list.nnz, m.shape.cols());
  const SubsetView listed = subset.view();
  const int32_t *cols = m.cols.get(), *wanted = list.cols.get();
  const auto is_kept = [=] TF_CSR_DEVICE(int64_t entry) { return listed.Contains(cols[entry]); };
  const auto col_of = [=] TF_CSR_DEVICE(int64_t entry) { return listed.CountBefore(cols[entry]); };
  const Csr kept = KeepAndRenumber(device, m, SubsetWhere(device, m.nnz, is_kept),
                                   Shape({m.shape.rows(), subset.size}), col_of);

  const auto fails_to_rise = [=] TF_CSR_DEVICE(int64_t i) {
    return i > 0 && wanted[i] <= wanted[i - 1];
  };
  if (FindFirst(device, list.nnz, fails_to_rise) == list.nnz) return kept;
  const Csr transposed = Transpose(device, kept, /*conjugate=*/false);
  const CsrView<void> columns(transposed);
  const Excerpts excerpts = ListExcerpts(device, list.nnz, [=] TF_CSR_DEVICE(int64_t i) {
    return columns.Row(listed.CountBefore(wanted[i]));
  });
  const Shape shape({list.nnz, m.shape.rows()});
  return Transpose(device,
                   CopyExcerpts(device, transposed, excerpts, shape, EntryCount(device, excerpts)),
                   /*conjugate=*/false);
}

// The indices of `key` must have been checked.
template <typename Device>
CanonicalCsr ListColumns(const Device& device, const CanonicalCsr& m, const AxisKey key) {
  const int64_t width = m.shape.cols();
  Csr tall = m;  // All members take the same columns.
  tall.shape = Shape({m.shape.tall_rows(), width});
  Csr list = OneRow(device, key.count, width,
                    [=] TF_CSR_DEVICE(int64_t i) { return FromFront(key.indices[i], width); });
  if (!IsWorthABitmap(width, m.nnz + list.nnz)) {
    const CanonicalCsr dictionary = ColumnsInUse(device, list, RowGroups::Whole(list));
    tall = Relabel(device, tall, RowGroups::Whole(tall), dictionary);
    list = Relabel(device, list, RowGroups::Whole(list), dictionary);
  }
  Csr taken = TakeListedColumns(device, tall, list);
  taken.shape = Shape(m.shape.batch_dims(), m.shape.rows(), key.count);
  return AssumeCanonical(device, taken);
}

}  // namespace tf_csr_ops
