#include "tf_csr_ops/cc/core/assembly/assembly.h"

#include <algorithm>

#include "tf_csr_ops/cc/core/base/error.h"
#include "tf_csr_ops/cc/core/format/index_list.h"

namespace tf_csr_ops {

Joint::Joint(const std::vector<UncheckedCsr>& parts, const Dims& axes) : shape(parts[0].shape) {
  const int rank = shape.rank();
  for (const int64_t given : axes) {
    if (IsOutside(given, rank)) Reject("axis ", given, " is outside a matrix of shape ", shape);
    const int axis = FromFront(given, rank);
    const bool is_first = axis == rank - 1 ? !adds_columns : row_axis == kNone;
    if (!is_first) Reject("matrices cannot be joined along the axes ", DimsText(axes));
    if (axis == rank - 1) {
      adds_columns = true;
    } else {
      row_axis = axis;
    }
  }
  Dims dims = shape.dims();
  for (size_t i = 1; i < parts.size(); ++i) {
    const Shape& next = parts[i].shape;
    bool fits = next.rank() == rank;
    for (int axis = 0; fits && axis < rank; ++axis) {
      if (axis == row_axis || (axis == rank - 1 && adds_columns)) {
        dims[axis] += next.dims()[axis];
      } else {
        fits = next.dims()[axis] == dims[axis];
      }
    }
    if (!fits) {
      Reject("member ", i, " has shape ", next, ", but member 0 has ", shape,
             axes.empty() ? "" : ", and they may differ only along the axes " + DimsText(axes));
    }
  }
  if (axes.empty()) dims.insert(dims.begin(), parts.size());
  shape = Shape(dims);
}

int64_t DiagonalEntries(const Shape& shape, const Dims& offsets) {
  const int64_t rows = shape.rows(), cols = shape.cols();
  int64_t entries = 0;
  for (size_t i = 0; i < offsets.size(); ++i) {
    const int64_t offset = offsets[i];
    if (offset < -rows || offset > cols) Reject("offset ", offset, " is outside shape ", shape);
    if (i > 0 && offset <= offsets[i - 1]) {
      Reject("offsets must ascend strictly, but ", offset, " follows ", offsets[i - 1]);
    }
    entries += DiagonalLength(shape, offset);
  }
  return entries;
}

void CheckPadding(const Shape& shape, int64_t nnz, const Shape& padded, int64_t padded_nnz) {
  const Dims &own = shape.dims(), &wanted = padded.dims();
  if (!std::equal(own.begin(), own.end(), wanted.begin(), wanted.end(), std::less_equal())) {
    Reject("cannot pad shape ", shape, " to ", padded);
  }
  if (padded_nnz < nnz) Reject("cannot pad ", nnz, " entries to ", padded_nnz);
  const int64_t room = int64_t{padded.tall_rows() - shape.tall_rows()} * padded.cols();
  if (padded_nnz - nnz > room) {
    Reject("cannot pad ", nnz, " entries to ", padded_nnz, ": the rows that shape ", padded,
           " adds to ", shape, " have room for only ", room, " more");
  }
}

}  // namespace tf_csr_ops
