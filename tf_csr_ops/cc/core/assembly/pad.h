// Pad. Where a row of the result starts has a closed form, so it needs no prefix sum. The own rows
// of each member stay together, and are moved as one.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tf_csr_ops/cc/core/assembly/assembly.h"
#include "tf_csr_ops/cc/core/device/new_entries.h"
#include "tf_csr_ops/cc/core/format/format.h"

namespace tf_csr_ops {

// Where the matrix's own rows, and the zeros, lie among the tall rows of the padded one.
class Padding {
 public:
  struct Row {
    int32_t own_before;     // The number of the matrix's rows before it.
    int64_t zeros_before;   // The number of added entries before it.
    int32_t own_from_here;  // How many of its member's own rows are left, or 0 for an added row.
  };

  Padding(const Shape& own, const Shape& padded, int64_t zeros) : row_axis_(own.rank() - 2) {
    uint32_t own_stride = 1, padded_stride = 1;
    for (int axis = row_axis_; axis >= 0; --axis) {
      axes_[axis] = {static_cast<uint32_t>(own.dims()[axis]), own_stride, padded_stride};
      own_stride *= own.dims()[axis];
      padded_stride *= std::max<int64_t>(padded.dims()[axis], 1);
    }
    const int64_t added_rows = std::max(padded.tall_rows() - own.tall_rows(), 1);
    zeros_each_ = zeros / added_rows;
    rows_with_one_more_ = zeros % added_rows;
  }

  // `tall_row` may also be the number of rows.
  TF_CSR_HOST_DEVICE Row operator[](uint32_t tall_row) const {
    uint32_t own_before = 0, rest = tall_row;
    int32_t own_left = 1;  // Along the last axis that the loop has come to.
    for (int axis = 0; own_left > 0 && axis <= row_axis_; ++axis) {
      const Axis& along = axes_[axis];
      const uint32_t index = axis == row_axis_ ? rest : rest / along.padded_stride;
      rest -= index * along.padded_stride;
      own_left = index < along.own_size ? along.own_size - index : 0;
      own_before += (along.own_size - own_left) * along.own_stride;
    }
    const int64_t added = tall_row - own_before;
    const int64_t longer = Least(added, rows_with_one_more_);
    return {static_cast<int32_t>(own_before), added * zeros_each_ + longer, own_left};
  }

 private:
  struct Axis {
    uint32_t own_size;
    uint32_t own_stride, padded_stride;  // In tall rows.
  };

  int row_axis_;
  Axis axes_[kMaxRank] = {};
  int64_t zeros_each_, rows_with_one_more_;
};

template <typename T, typename Device>
Csr WithZerosAs(const Device& device, const Csr& m, const Padding padding, const Shape& shape,
                const Array<int64_t>& row_pointers, int64_t nnz) {
  const NewEntries<T> entries(device, nnz);
  const Csr result = entries.AsMatrix(shape, m.dtype, row_pointers);
  const auto write = entries.writer();
  const CsrView<T> from(m);
  const CsrView<T> to(result);
  const RowGroups rows = RowGroups::Rows(result);
  const int64_t width = shape.cols();
  ForEachRange(device, nnz, [=] TF_CSR_DEVICE(int64_t entry, int64_t end) {
    for (int64_t i = rows.GroupOf(entry); entry < end;) {
      const Padding::Row row = padding[i];
      i += row.own_from_here > 0 ? row.own_from_here : 1;
      const EntryRange piece{entry, Least(to.row_pointers[i], end)};
      if (row.own_from_here > 0) {
        if (piece.size() > 0) write.Copy(piece, from, entry - row.zeros_before);
      } else {
        for (; entry < piece.end; ++entry) {
          write(entry, width - (to.row_pointers[i] - entry), [] { return T{}; });
        }
      }
      entry = piece.end;
    }
  });
  return result;
}

template <typename Device>
CanonicalCsr Pad(const Device& device, const CanonicalCsr& m, const Shape& shape, int64_t nnz) {
  const Padding padding(m.shape, shape, nnz - m.nnz);
  const int64_t* own_pointers = m.row_pointers.get();
  const int64_t count = shape.tall_rows() + int64_t{1};
  const auto row_pointers = Allocate<int64_t>(device.allocator(), count);
  int64_t* pointers = row_pointers.get();
  ForEachRange(device, count, [=] TF_CSR_DEVICE(int64_t i, int64_t end) {
    while (i < end) {
      const Padding::Row row = padding[i];
      const int64_t rows = row.own_from_here > 0 ? Least<int64_t>(row.own_from_here, end - i) : 1;
      for (int64_t k = 0; k < rows; ++k) {
        pointers[i + k] = own_pointers[row.own_before + k] + row.zeros_before;
      }
      i += rows;
    }
  });
  if (nnz == m.nnz) {
    return AssumeCanonical(device,
                           Csr::AssumeValid(shape, m.dtype, nnz, row_pointers, m.cols, m.values));
  }
  return VisitDType(m.dtype, [&](auto zero) {
    return AssumeCanonical(
        device, WithZerosAs<decltype(zero)>(device, m, padding, shape, row_pointers, nnz));
  });
}

}  // namespace tf_csr_ops
