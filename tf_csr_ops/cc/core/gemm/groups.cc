// Checks the arguments of the segment and grouped products, and lists them as dense products.
#include <cstddef>
#include <string>
#include <utility>

#include "tf_csr_ops/cc/core/base/error.h"
#include "tf_csr_ops/cc/core/base/shape.h"
#include "tf_csr_ops/cc/core/gemm/gemm.h"

namespace tf_csr_ops {
namespace {

Shape ShapeOf(const Dims& dims, size_t rank, const std::string& name) {
  if (dims.size() != rank) Reject(name, " must have rank ", rank, ", not shape ", DimsText(dims));
  return Shape(dims);
}

// Rejects a `ptr` that does not ascend from 0 to `rows`. Segments may be empty. The caller has
// checked that `ptr` has at least one element.
void CheckSegments(const std::vector<int64_t>& ptr, int32_t rows) {
  if (ptr[0] != 0) Reject("ptr[0] must be 0, not ", ptr[0]);
  for (size_t i = 1; i < ptr.size(); ++i) {
    if (ptr[i] < ptr[i - 1] || ptr[i] > rows) {
      Reject("segment ", i - 1, " would run from ptr[", i - 1, "] = ", ptr[i - 1], " to ptr[", i,
             "] = ", ptr[i], ", but ptr must ascend to the ", rows, " rows of x");
    }
  }
  if (ptr.back() != rows) {
    Reject("ptr[", ptr.size() - 1, "], the last, must be the ", rows, " rows of x, not ",
           ptr.back());
  }
}

const void* Advance(const void* elements, DType dtype, int64_t count) {
  return static_cast<const std::byte*>(elements) + count * SizeOf(dtype);
}

void* Advance(void* elements, DType dtype, int64_t count) {
  return static_cast<std::byte*>(elements) + count * SizeOf(dtype);
}

// The shape of an operand as it is multiplied.
Shape TransposedIf(bool transpose, const Shape& stored) {
  return transpose ? stored.Transposed() : stored;
}

}  // namespace

Dims SegmentProductDims(const Dims& x, int64_t ptr_length, const Dims& weights,
                        bool transpose_weights) {
  const Shape a = ShapeOf(x, 2, "x"), b = ShapeOf(weights, 3, "weights");
  const int32_t depth = a.cols(), cols = transpose_weights ? b.rows() : b.cols();
  if (depth != (transpose_weights ? b.cols() : b.rows())) {
    Reject("x of shape ", a, " and weights of shape ", b, " differ in their inner size");
  }
  if (ptr_length != b.members() + int64_t{1}) {
    Reject("ptr has ", ptr_length, " elements, but the ", b.members(), " weights need ",
           b.members() + int64_t{1});
  }
  return {a.rows(), cols};
}

std::vector<Gemm> SegmentProducts(DType dtype, const TensorView& x, const std::vector<int64_t>& ptr,
                                  const TensorView& weights, bool transpose_weights, void* result) {
  const Shape a(x.dims), b(weights.dims);
  CheckSegments(ptr, a.rows());
  const int32_t depth = a.cols(), cols = transpose_weights ? b.rows() : b.cols();
  std::vector<Gemm> gemms;
  for (int64_t i = 0; i < b.members(); ++i) {
    const int32_t rows = ptr[i + 1] - ptr[i];
    gemms.push_back({Advance(x.data, dtype, ptr[i] * depth),
                     Advance(weights.data, dtype, i * depth * cols),
                     Advance(result, dtype, ptr[i] * cols), rows, depth, cols, a.cols(), b.cols()});
  }
  return gemms;
}

Dims SegmentOuterDims(const Dims& x, int64_t ptr_length, const Dims& y) {
  const Shape a = ShapeOf(x, 2, "x"), b = ShapeOf(y, 2, "y");
  if (a.rows() != b.rows()) {
    Reject("x of shape ", a, " and y of shape ", b, " differ in their rows");
  }
  if (ptr_length == 0)
    Reject("ptr must have one element more than there are segments, but is empty");
  return {ptr_length - 1, a.cols(), b.cols()};
}

std::vector<Gemm> SegmentOuterProducts(DType dtype, const TensorView& x,
                                       const std::vector<int64_t>& ptr, const TensorView& y,
                                       void* result) {
  const Shape a(x.dims), b(y.dims);
  CheckSegments(ptr, a.rows());
  const int64_t segments = ptr.size() - 1;
  std::vector<Gemm> gemms;
  for (int64_t i = 0; i < segments; ++i) {
    const int32_t depth = ptr[i + 1] - ptr[i];
    gemms.push_back({Advance(x.data, dtype, ptr[i] * a.cols()),
                     Advance(y.data, dtype, ptr[i] * b.cols()),
                     Advance(result, dtype, i * a.cols() * b.cols()), a.cols(), depth, b.cols(),
                     a.cols(), b.cols()});
  }
  return gemms;
}

Dims MemberProductDims(const Dims& x, const Dims& y, GemmForm form, size_t member) {
  const std::string index = "[" + std::to_string(member) + "]";
  const Shape a = TransposedIf(form == GemmForm::kTransposeA, ShapeOf(x, 2, "xs" + index));
  const Shape b = TransposedIf(form == GemmForm::kTransposeB, ShapeOf(y, 2, "ys" + index));
  if (a.cols() != b.rows()) {
    Reject("member ", member, ": cannot multiply shapes ", a, " and ", b, ": inner dimensions ",
           a.cols(), " and ", b.rows(), " differ");
  }
  return {a.rows(), b.cols()};
}

Gemm MemberProduct(const TensorView& x, const TensorView& y, GemmForm form, void* result) {
  const int32_t x_rows = x.dims[0], x_cols = x.dims[1], y_rows = y.dims[0], y_cols = y.dims[1];
  Gemm gemm{x.data, y.data, result, x_rows, x_cols, y_cols, x_cols, y_cols};
  if (form == GemmForm::kTransposeA) std::swap(gemm.rows, gemm.depth);
  if (form == GemmForm::kTransposeB) gemm.cols = y_rows;
  return gemm;
}

}  // namespace tf_csr_ops
