// The coordinate (COO) format, in which an entry is named by its index along each axis.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "tf_csr_ops/cc/core/device/tabulate.h"
#include "tf_csr_ops/cc/core/format/format.h"
#include "tf_csr_ops/cc/core/format/validate.h"

namespace tf_csr_ops {

// A Shape for kernels: maps indices along all its axes to a tall row and a column, and back.
class Axes {
 public:
  explicit Axes(const Shape& shape) : rank_(shape.dims().size()) {
    std::copy(shape.dims().begin(), shape.dims().end(), sizes_);
  }

  TF_CSR_HOST_DEVICE bool Contains(const int64_t* indices, int64_t i) const {
    bool inside = true;
    for (int axis = 0; axis < rank_; ++axis) {
      inside &= static_cast<uint64_t>(indices[i * rank_ + axis]) < sizes_[axis];
    }
    return inside;
  }

  TF_CSR_HOST_DEVICE int32_t TallRow(const int64_t* indices, int64_t i) const {
    int32_t row = 0;
    for (int axis = 0; axis < rank_ - 1; ++axis) {
      row = row * sizes_[axis] + indices[i * rank_ + axis];
    }
    return row;
  }

  TF_CSR_HOST_DEVICE int32_t Col(const int64_t* indices, int64_t i) const {
    return indices[(i + 1) * rank_ - 1];
  }

  TF_CSR_HOST_DEVICE void Write(uint32_t tall_row, int32_t col, int64_t* indices, int64_t i) const {
    int64_t* index = indices + i * rank_;
    index[rank_ - 1] = col;
    for (int axis = rank_ - 2; axis > 0; --axis) {
      index[axis] = tall_row % sizes_[axis];
      tall_row /= sizes_[axis];
    }
    index[0] = tall_row;
  }

 private:
  int rank_;
  uint32_t sizes_[kMaxRank] = {};
};

template <typename Device>
void CheckIndices(const Device& device, const Shape& shape, CooIndices coo) {
  const Axes axes(shape);
  const int64_t bad = FindFirst(
      device, coo.count, [=] TF_CSR_DEVICE(int64_t i) { return !axes.Contains(coo.indices, i); });
  if (bad == coo.count) return;
  std::vector<int64_t> index(shape.dims().size());
  for (size_t axis = 0; axis < index.size(); ++axis) {
    index[axis] = ReadOnHost(device, coo.indices + bad * index.size() + axis);
  }
  Reject("indices[", bad, "] is ", DimsText(index), ", outside the shape ", shape);
}

template <typename Device>
Array<int32_t> NarrowColumns(const Device& device, const Shape& shape, const int64_t* cols,
                             int64_t nnz) {
  const int64_t width = shape.cols();
  const int64_t bad = FindFirst(
      device, nnz, [=] TF_CSR_DEVICE(int64_t i) { return cols[i] < 0 || cols[i] >= width; });
  if (bad < nnz) RejectColumn(bad, ReadOnHost(device, cols + bad), shape, "the matrix");
  return Tabulate<int32_t>(device, nnz, [=] TF_CSR_DEVICE(int64_t i) { return cols[i]; });
}

// Brings the entries of each row together, keeping their given order. It reuses Transpose as a
// stable sort: entry i becomes row i of a helper matrix, with its tall row as its column. Row r of
// the helper's transpose then lists the entries of row r.
template <typename Device>
Csr GroupByRow(const Device& device, const Csr& m, Array<const int32_t> tall_rows) {
  if (m.nnz > kMaxDimension) {
    Reject("indices must be ordered by row if there are more than ", kMaxDimension);
  }
  const auto one_each =
      Tabulate<int64_t>(device, m.nnz + 1, [] TF_CSR_DEVICE(int64_t i) { return i; });
  const Csr grouped = Transpose(device,
                                Csr::AssumeValid(Shape({m.nnz, m.shape.tall_rows()}), m.dtype,
                                                 m.nnz, one_each, tall_rows, m.values),
                                /*conjugate=*/false);
  const int32_t *sources = grouped.cols.get(), *cols = m.cols.get();
  const auto new_cols =
      Tabulate<int32_t>(device, m.nnz, [=] TF_CSR_DEVICE(int64_t i) { return cols[sources[i]]; });
  return Csr::AssumeValid(m.shape, m.dtype, m.nnz, grouped.row_pointers, new_cols, grouped.values);
}

template <typename Device>
CanonicalCsr FromCoo(const Device& device, const Shape& shape, DType dtype, CooIndices coo,
                     const void* values) {
  CheckIndices(device, shape, coo);
  const Axes axes(shape);
  const int64_t nnz = coo.count;
  const auto tall_rows = Tabulate<int32_t>(
      device, nnz, [=] TF_CSR_DEVICE(int64_t i) { return axes.TallRow(coo.indices, i); });
  const auto given_cols = Tabulate<int32_t>(
      device, nnz, [=] TF_CSR_DEVICE(int64_t i) { return axes.Col(coo.indices, i); });
  // Its row pointers follow, in one of two ways.
  Csr m = Csr::AssumeValid(shape, dtype, nnz, nullptr, given_cols,
                           Borrow(static_cast<const std::byte*>(values)));

  const int32_t* rows = tall_rows.get();
  const auto falls = [=] TF_CSR_DEVICE(int64_t i) { return i > 0 && rows[i] < rows[i - 1]; };
  if (FindFirst(device, nnz, falls) < nnz) {
    m = GroupByRow(device, m, tall_rows);
  } else {
    m.row_pointers =
        Tabulate<int64_t>(device, shape.tall_rows() + int64_t{1},
                          [=] TF_CSR_DEVICE(int64_t row) { return LowerBound(rows, 0, nnz, row); });
  }
  // The indices are known to be in bounds. Validate is the quickest way to learn if they are
  // sorted.
  const bool is_canonical = Validate(device, {m.AsUnchecked("the matrix")})[0].is_canonical;
  return Canonical(device, ValidatedCsr{"the matrix", m, is_canonical});
}

template <typename Device>
void WriteIndices(const Device& device, const Csr& m, int64_t* indices) {
  const Axes axes(m.shape);
  const int32_t* cols = m.cols.get();
  ForEachEntry(device, m, [=] TF_CSR_DEVICE(int32_t tall_row, int64_t entry) {
    axes.Write(tall_row, cols[entry], indices, entry);
  });
}

template <typename T, typename Device>
void GatherAs(const Device& device, const CanonicalCsr& m, CooIndices coo, T* values) {
  const Axes axes(m.shape);
  const CsrView<T> from(m);
  ForEach(device, coo.count, [=] TF_CSR_DEVICE(int64_t i) {
    const auto place = from.Find(axes.TallRow(coo.indices, i), axes.Col(coo.indices, i));
    values[i] = place.stored ? from.values[place.entry] : T{};
  });
}

template <typename Device>
void Gather(const Device& device, const CanonicalCsr& m, CooIndices coo, void* values) {
  CheckIndices(device, m.shape, coo);
  VisitDType(m.dtype,
             [&](auto zero) { GatherAs(device, m, coo, static_cast<decltype(zero)*>(values)); });
}

}  // namespace tf_csr_ops
