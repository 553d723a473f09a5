#include "tf_csr_ops/cc/core/api/outputs.h"

#include <algorithm>

#include "tf_csr_ops/cc/core/base/invariant.h"

namespace tf_csr_ops::api {
namespace {

int64_t RowPointerCount(const Shape& shape) { return shape.tall_rows() + int64_t{1}; }

}  // namespace

OutputShapes MatrixShapes(const Shape& shape) {
  return {{RowPointerCount(shape)}, {kDependsOnData}, {kDependsOnData}, {shape.rank()}};
}

OutputShapes PatternShapes(const Shape& shape) {
  return {{RowPointerCount(shape)}, {kDependsOnData}, {shape.rank()}};
}

void* Outputs::AllocateIfUsed(std::string_view name) {
  const int output = IndexOf(name);
  if (buffers_.IsUsed(output)) return Allocate(name);
  buffers_.Allocate(output, {0});
  return nullptr;
}

void* Outputs::AllocateVector(std::string_view name, int64_t count) {
  const int output = IndexOf(name);
  TF_CSR_ASSERT(shapes_[output] == Dims{kDependsOnData});
  return buffers_.Allocate(output, {count});
}

void Outputs::Adopt(std::string_view name, std::shared_ptr<const void> array, int64_t count) {
  const int output = IndexOf(name);
  TF_CSR_ASSERT(shapes_[output] == Dims{kDependsOnData} || shapes_[output] == Dims{count});
  buffers_.Adopt(output, std::move(array), count);
}

void Outputs::WriteDenseShape(const Shape& shape) {
  TF_CSR_ASSERT(shapes_[IndexOf("dense_shape")] == Dims{shape.rank()});
  std::copy(shape.dims().begin(), shape.dims().end(), Allocate<int32_t>("dense_shape"));
}

void Outputs::AdoptMatrix(const CanonicalCsr& m) {
  AdoptPattern(m);
  Adopt("values", m.values, m.nnz);
}

void Outputs::AdoptPattern(const CanonicalCsr& m) {
  Adopt("row_pointers", m.row_pointers, RowPointerCount(m.shape));
  Adopt("col_indices", m.cols, m.nnz);
  WriteDenseShape(m.shape);
}

int Outputs::IndexOf(std::string_view name) const {
  const Signature& signature = inputs_.signature();
  return signature.IndexOf(name, signature.outputs()) * inputs_.list_length();
}

}  // namespace tf_csr_ops::api
