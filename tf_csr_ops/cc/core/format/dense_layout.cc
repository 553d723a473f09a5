#include "tf_csr_ops/cc/core/format/dense_layout.h"

#include "tf_csr_ops/cc/core/base/error.h"
#include "tf_csr_ops/cc/core/format/format.h"

namespace tf_csr_ops {

DenseLayout::DenseLayout(const Dims& dims, const Shape& shape) : rank_(shape.dims().size()) {
  const int missing_axes = rank_ - static_cast<int>(dims.size());
  for (int axis = rank_ - 1; axis >= 0; --axis) {
    const int64_t dim = axis >= missing_axes ? dims[axis - missing_axes] : 1;
    sizes_[axis] = shape.dims()[axis];
    if (missing_axes < 0 || (dim != 1 && dim != sizes_[axis])) {
      Reject("dense shape ", DimsText(dims), " does not broadcast to the matrix's shape ", shape);
    }
    const bool summed = dim != sizes_[axis];
    is_full_ &= !summed;
    follows_rows_ &= axis == rank_ - 1 ? dim == 1 : !summed || size_ == 1;
    strides_[axis] = dim == 1 ? 0 : size_;
    if (__builtin_mul_overflow(size_, dim, &size_)) {
      Reject("dense shape ", DimsText(dims), " has too many elements");
    }
  }
}

void CheckSpread(const Dims& dims, const Shape& shape) { DenseLayout(dims, shape); }

void CheckReduction(const Shape& shape, int64_t nnz, const Dims& dims) {
  const DenseLayout layout(dims, shape);
  // Entries are grouped by their element in a matrix that has a row for each.
  if (layout.size() > kMaxDimension && !layout.is_full() && nnz > 0) {
    Reject("the sum of a matrix of shape ", shape, " to shape ", DimsText(dims), " would have ",
           layout.size(), " elements, but a sum can have at most ", kMaxDimension,
           "; sum a part of the batch at a time");
  }
}

}  // namespace tf_csr_ops
