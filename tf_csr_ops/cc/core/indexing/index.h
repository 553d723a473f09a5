// Index: first the selected rows, which are then checked, and then some of their columns.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "tf_csr_ops/cc/core/device/tabulate.h"
#include "tf_csr_ops/cc/core/format/index_list.h"
#include "tf_csr_ops/cc/core/format/some_rows.h"
#include "tf_csr_ops/cc/core/indexing/columns.h"
#include "tf_csr_ops/cc/core/indexing/indexing.h"

namespace tf_csr_ops {

// Maps a tall row of the result to the one of the matrix that it is a copy of.
class SelectedRows {
 public:
  SelectedRows(const IndexKey& key, const Shape& shape) : row_axis_(shape.rank() - 2) {
    std::copy(key.begin(), key.end(), keys_);
    std::copy(shape.dims().begin(), shape.dims().end(), sizes_);
  }

  TF_CSR_HOST_DEVICE int64_t operator()(uint32_t tall_row) const {
    int64_t source = 0, stride = 1;
    for (int axis = row_axis_; axis > 0; --axis) {
      const uint32_t count = keys_[axis].count;
      source += Along(axis, tall_row % count) * stride;
      tall_row /= count;
      stride *= sizes_[axis];
    }
    return source + Along(0, tall_row) * stride;
  }

  // Whether they follow each other in the matrix. That is so if all axes before one of them have a
  // single index, and all after it are taken whole.
  bool AreConsecutive() const {
    bool inner_are_whole = true;
    for (int axis = row_axis_; axis >= 0; --axis) {
      const AxisKey& key = keys_[axis];
      if (key.kind == AxisKey::kList || key.step != 1) return false;
      if (key.count > 1 && !inner_are_whole) return false;
      inner_are_whole &= key.count == sizes_[axis];
    }
    return true;
  }

 private:
  TF_CSR_HOST_DEVICE int64_t Along(int axis, int64_t i) const {
    const AxisKey& key = keys_[axis];
    return key.kind == AxisKey::kList ? FromFront(key.indices[i], sizes_[axis])
                                      : key.start + i * key.step;
  }

  int row_axis_;
  AxisKey keys_[kMaxRank] = {};
  int64_t sizes_[kMaxRank] = {};
};

// The tall rows from `first` on, as a matrix that points into the columns and values of `m`.
template <typename Device>
Csr ViewRows(const Device& device, const UncheckedCsr& m, int64_t first, const Shape& shape) {
  const UncheckedRows rows(m);
  const int64_t end = first + shape.tall_rows();
  const auto bounds = Tabulate<int64_t>(device, 2, [=] TF_CSR_DEVICE(int64_t i) {
    return i == 0 ? rows.Entries(first, end).begin : rows.Entries(first, end).end;
  });
  const EntryRange entries{ReadOnHost(device, bounds.get()), ReadOnHost(device, bounds.get() + 1)};
  if (entries.begin < 0) RejectDamaged(device, m);
  // A damaged pointer may be any number, and only unsigned arithmetic may overflow.
  const auto row_pointers =
      Tabulate<int64_t>(device, shape.tall_rows() + int64_t{1}, [=] TF_CSR_DEVICE(int64_t row) {
        return static_cast<uint64_t>(rows.row_pointers()[first + row]) - entries.begin;
      });
  const auto* values = static_cast<const std::byte*>(m.values) + entries.begin * SizeOf(m.dtype);
  return Csr::AssumeValid(shape, m.dtype, entries.size(), row_pointers,
                          Borrow(m.cols + entries.begin), Borrow(values));
}

template <typename Device>
Csr CopyRows(const Device& device, const UncheckedCsr& m, SelectedRows selected,
             const Shape& shape) {
  const UncheckedRows rows(m);
  const Excerpts excerpts = ListExcerpts(
      device, shape.tall_rows(), [=] TF_CSR_DEVICE(int64_t row) { return rows[selected(row)]; });
  CheckExcerpts(device, m, excerpts);
  return CopyExcerpts(device, AsCsr(m, nullptr), excerpts, shape, EntryCount(device, excerpts));
}

// A result may share a whole array with an argument, but not a part of one.
template <typename Device>
CanonicalCsr WithOwnEntries(const Device& device, CanonicalCsr view) {
  const size_t col_bytes = view.nnz * sizeof(int32_t), value_bytes = view.nnz * SizeOf(view.dtype);
  const auto cols = Allocate<int32_t>(device.allocator(), view.nnz);
  const auto values = Allocate<std::byte>(device.allocator(), value_bytes);
  device.Copy(cols.get(), view.cols.get(), col_bytes);
  device.Copy(values.get(), view.values.get(), value_bytes);
  view.cols = cols;
  view.values = values;
  return view;
}

template <typename Device>
CanonicalCsr Index(const Device& device, const UncheckedCsr& m, const IndexKey& key) {
  const AxisKey& columns = key.back();
  TF_CSR_ASSERT(static_cast<int64_t>(key.size()) == m.shape.rank());
  for (size_t axis = 0; axis < key.size(); ++axis) {
    if (key[axis].kind != AxisKey::kList) continue;
    CheckIndexList(device, key[axis].indices, key[axis].count, axis, m.shape);
  }
  const Shape result = IndexedShape(key);
  const Shape with_all_columns(result.batch_dims(), result.rows(), m.shape.cols());
  const SelectedRows selected(key, m.shape);
  const bool is_view = result.tall_rows() > 0 && selected.AreConsecutive();
  const CanonicalCsr rows =
      RequireCanonicalPart(device, m,
                           is_view ? ViewRows(device, m, selected(0), with_all_columns)
                                   : CopyRows(device, m, selected, with_all_columns));
  if (columns.kind == AxisKey::kList) return ListColumns(device, rows, columns);
  if (columns.count < m.shape.cols() || columns.step != 1)
    return SliceColumns(device, rows, columns);
  return is_view && rows.nnz < m.nnz ? WithOwnEntries(device, rows) : rows;
}

}  // namespace tf_csr_ops
