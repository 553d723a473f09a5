#include "tf_csr_ops/cc/core/base/shape.h"

#include <algorithm>
#include <utility>

#include "tf_csr_ops/cc/core/base/error.h"

namespace tf_csr_ops {
namespace {

Dims Append(Dims dims, int64_t rows, int64_t cols) {
  dims.insert(dims.end(), {rows, cols});
  return dims;
}

int BatchAxes(const Shape& shape) { return shape.dims().size() - 2; }

// Axes count from the innermost. Those that a shape lacks have size 1.
int32_t BatchDim(const Shape& shape, int axis) {
  return axis < BatchAxes(shape) ? shape.dims()[BatchAxes(shape) - 1 - axis] : 1;
}

// Keeps the axes of `batch_dims` along which `shape` has size 1, and sets the others to 1.
Shape LackingAxes(const Shape& shape, Dims batch_dims) {
  for (size_t axis = 0; axis < batch_dims.size(); ++axis) {
    if (BatchDim(shape, axis) != 1) batch_dims.rbegin()[axis] = 1;
  }
  return Shape(std::move(batch_dims), 1, 1);
}

}  // namespace

Shape::Shape(Dims dims) : dims_(std::move(dims)) {
  if (dims_.size() < 2 || dims_.size() > kMaxRank) {
    Reject("shape ", *this, " must have a rank from 2 to ", kMaxRank);
  }
  for (const int64_t dim : dims_) {
    if (dim < 0 || dim > kMaxDimension) {
      Reject("shape ", *this, " has dimension ", dim, ", outside [0, ", kMaxDimension, "]");
    }
  }
  int64_t members = 1;
  for (const int64_t dim : batch_dims()) members = std::min(members * dim, kMaxDimension + 1);
  if (members * std::max(rows(), 1) > kMaxDimension) {
    Reject("shape ", *this, " has more than ", kMaxDimension, " rows or members in all");
  }
  members_ = members;
}

Shape::Shape(Dims batch_dims, int64_t rows, int64_t cols)
    : Shape(Append(std::move(batch_dims), rows, cols)) {}

int64_t CheckedSize(const Dims& dims) {
  int64_t size = 1;
  for (const int64_t dim : dims) {
    if (dim < 0) Reject("shape ", DimsText(dims), " has dimension ", dim);
    if (__builtin_mul_overflow(size, dim, &size)) {
      Reject("shape ", DimsText(dims), " has too many elements");
    }
  }
  return size;
}

std::string DimsText(const Dims& dims) {
  std::string text;
  for (const int64_t dim : dims) text += (text.empty() ? "" : ",") + std::to_string(dim);
  return "[" + text + "]";
}

std::ostream& operator<<(std::ostream& out, const Shape& shape) {
  return out << DimsText(shape.dims());
}

Shape ProductShape(const Shape& a, bool transpose_a, const Shape& b, bool transpose_b) {
  const auto reject = [&](const char* what, int32_t a_dim, int32_t b_dim) {
    Reject("cannot multiply shapes ", a, transpose_a ? " (transposed)" : "", " and ", b,
           transpose_b ? " (transposed)" : "", ": ", what, " ", a_dim, " and ", b_dim, " differ");
  };
  const int32_t a_inner = transpose_a ? a.rows() : a.cols();
  const int32_t b_inner = transpose_b ? b.cols() : b.rows();
  if (a_inner != b_inner) reject("inner dimensions", a_inner, b_inner);

  Dims batch_dims;
  for (int axis = std::max(BatchAxes(a), BatchAxes(b)) - 1; axis >= 0; --axis) {
    const int32_t a_dim = BatchDim(a, axis), b_dim = BatchDim(b, axis);
    if (a_dim != b_dim && a_dim != 1 && b_dim != 1) reject("batch dimensions", a_dim, b_dim);
    batch_dims.push_back(a_dim == 1 ? b_dim : a_dim);
  }
  return Shape(batch_dims, transpose_a ? a.cols() : a.rows(), transpose_b ? b.rows() : b.cols());
}

Dims CommonBatchDims(std::initializer_list<std::reference_wrapper<const Shape>> shapes) {
  int axes = 0;
  for (const Shape& shape : shapes) axes = std::max(axes, BatchAxes(shape));
  Dims batch_dims;
  for (int axis = axes - 1; axis >= 0; --axis) {
    const Shape* widest = &shapes.begin()->get();
    for (const Shape& shape : shapes) {
      const int32_t common = BatchDim(*widest, axis), dim = BatchDim(shape, axis);
      if (common == 1) {
        widest = &shape;
      } else if (dim != 1 && dim != common) {
        Reject("cannot broadcast shapes ", *widest, " and ", shape, ": batch dimensions ", common,
               " and ", dim, " differ");
      }
    }
    batch_dims.push_back(BatchDim(*widest, axis));
  }
  return batch_dims;
}

Broadcast::Broadcast(const Shape& a, const Shape& b, const Dims& batch_dims) {
  if (a.members() == 0 || b.members() == 0) return;
  int32_t a_stride = 1, b_stride = 1;
  for (size_t axis = 0; axis < batch_dims.size(); ++axis) {
    const int32_t a_dim = BatchDim(a, axis), b_dim = BatchDim(b, axis);
    const int32_t size = batch_dims.rbegin()[axis];
    axes_[axis] = {size, a_dim == 1 ? 0 : a_stride, b_dim == 1 ? 0 : b_stride};
    a_stride *= a_dim;
    b_stride *= b_dim;
    outermost_ = axis;
  }
}

Pairing::Pairing(const Shape& own, const Shape& a, const Shape& b)
    : Pairing(own, a, b, LackingAxes(own, CommonBatchDims({own, a, b}))) {}

Pairing::Pairing(const Shape& own, const Shape& a, const Shape& b, const Shape& lacking)
    : by_member_(a, b, own.batch_dims()),
      by_repeat_(a, b, lacking.batch_dims()),
      repeats_(lacking.members()) {}

}  // namespace tf_csr_ops
