#include "tf_csr_ops/cc/core/gemm/groups.h"

#include <cstddef>
#include <string>

#include "tf_csr_ops/cc/core/base/error.h"
#include "tf_csr_ops/cc/core/base/shape.h"

namespace tf_csr_ops {
namespace {

Shape ShapeOf(const DenseArray& array, size_t rank, const std::string& name) {
  if (array.dims.size() != rank) {
    Reject(name, " must have rank ", rank, ", not shape ", DimsText(array.dims));
  }
  return Shape(array.dims);
}

void CheckSegments(const std::vector<int64_t>& ptr, int32_t rows) {
  if (ptr.empty()) Reject("ptr must have one element more than there are segments, but is empty");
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

}  // namespace

std::vector<Gemm> SegmentProducts(DType dtype, const DenseArray& x, const std::vector<int64_t>& ptr,
                                  const DenseArray& weights, bool transpose_weights,
                                  const ResultAllocator& allocate) {
  const Shape a = ShapeOf(x, 2, "x"), b = ShapeOf(weights, 3, "weights");
  const int32_t depth = a.cols(), cols = transpose_weights ? b.rows() : b.cols();
  if (depth != (transpose_weights ? b.cols() : b.rows())) {
    Reject("x of shape ", a, " and weights of shape ", b, " differ in their inner size");
  }
  if (ptr.size() != b.members() + size_t{1}) {
    Reject("ptr has ", ptr.size(), " elements, but the ", b.members(), " weights need ",
           b.members() + int64_t{1});
  }
  CheckSegments(ptr, a.rows());
  void* result = allocate({a.rows(), cols});
  std::vector<Gemm> gemms;
  for (int64_t i = 0; i < b.members(); ++i) {
    const int32_t rows = ptr[i + 1] - ptr[i];
    gemms.push_back({Advance(x.elements, dtype, ptr[i] * depth),
                     Advance(weights.elements, dtype, i * depth * cols),
                     Advance(result, dtype, ptr[i] * cols), rows, depth, cols, a.cols(), b.cols()});
  }
  return gemms;
}

std::vector<Gemm> SegmentOuterProducts(DType dtype, const DenseArray& x,
                                       const std::vector<int64_t>& ptr, const DenseArray& y,
                                       const ResultAllocator& allocate) {
  const Shape a = ShapeOf(x, 2, "x"), b = ShapeOf(y, 2, "y");
  if (a.rows() != b.rows()) {
    Reject("x of shape ", a, " and y of shape ", b, " differ in their rows");
  }
  CheckSegments(ptr, a.rows());
  const int64_t segments = ptr.size() - 1;
  void* result = allocate({segments, a.cols(), b.cols()});
  std::vector<Gemm> gemms;
  for (int64_t i = 0; i < segments; ++i) {
    const int32_t depth = ptr[i + 1] - ptr[i];
    gemms.push_back({Advance(x.elements, dtype, ptr[i] * a.cols()),
                     Advance(y.elements, dtype, ptr[i] * b.cols()),
                     Advance(result, dtype, i * a.cols() * b.cols()), a.cols(), depth, b.cols(),
                     a.cols(), b.cols()});
  }
  return gemms;
}

std::vector<Gemm> MemberProducts(const std::vector<DenseArray>& xs,
                                 const std::vector<DenseArray>& ys, GemmForm form,
                                 const ResultAllocator& allocate) {
  std::vector<Gemm> gemms;
  for (size_t i = 0; i < xs.size(); ++i) {
    const std::string index = "[" + std::to_string(i) + "]";
    const Shape x = ShapeOf(xs[i], 2, "xs" + index), y = ShapeOf(ys[i], 2, "ys" + index);
    const Shape a = form == GemmForm::kTransposeA ? x.Transposed() : x;
    const Shape b = form == GemmForm::kTransposeB ? y.Transposed() : y;
    if (a.cols() != b.rows()) {
      Reject("member ", i, ": cannot multiply shapes ", a, " and ", b, ": inner dimensions ",
             a.cols(), " and ", b.rows(), " differ");
    }
    gemms.push_back({xs[i].elements, ys[i].elements, allocate({a.rows(), b.cols()}), a.rows(),
                     a.cols(), b.cols(), x.cols(), y.cols()});
  }
  return gemms;
}

}  // namespace tf_csr_ops
