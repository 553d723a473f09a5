#include "tf_csr_ops/cc/core/api/outputs.h"

#include <algorithm>

#include "tf_csr_ops/cc/core/base/invariant.h"

namespace tf_csr_ops::api {
namespace {

int64_t RowPointerCount(const Shape& shape) { return shape.tall_rows() + int64_t{1}; }

}  // namespace

OutputShapes MatrixShapes(const Shape& shape, int64_t nnz) {
  OutputShapes shapes{{RowPointerCount(shape)}, {nnz}, {nnz}, {shape.rank()}};
  shapes.dense_shape = shape.dims();
  return shapes;
}

OutputShapes PatternShapes(const Shape& shape, int64_t nnz) {
  OutputShapes shapes{{RowPointerCount(shape)}, {nnz}, {shape.rank()}};
  shapes.dense_shape = shape.dims();
  return shapes;
}

int64_t FixedEntries(const Inputs& inputs, int64_t nnz, int64_t copies) {
  if (!inputs.settings().sizes_are_fixed) return kDependsOnData;
  int64_t entries;
  if (__builtin_mul_overflow(nnz, copies, &entries)) {
    Fail(ErrorCode::kResourceExhausted, "the result needs room for ", nnz, " times ", copies,
         " entries");
  }
  return entries;
}

void* Outputs::AllocateIfUsed(std::string_view name) {
  const int output = IndexOf(name);
  if (buffers_.IsUsed(output)) return Allocate(name);
  buffers_.Allocate(output, {0});
  return nullptr;
}

void* Outputs::AllocateVector(std::string_view name, int64_t count) {
  const int output = IndexOf(name);
  TF_CSR_ASSERT(shapes_.dims[output] == Dims{kDependsOnData});
  return buffers_.Allocate(output, {count});
}

void Outputs::Adopt(std::string_view name, std::shared_ptr<const void> array, int64_t count) {
  const int output = IndexOf(name);
  TF_CSR_ASSERT(shapes_.dims[output] == Dims{kDependsOnData} ||
                shapes_.dims[output] == Dims{count});
  buffers_.Adopt(output, std::move(array), count);
}

void Outputs::WriteDenseShape(const Shape& shape) {
  TF_CSR_ASSERT(shapes_.dims[IndexOf("dense_shape")] == Dims{shape.rank()});
  std::copy(shape.dims().begin(), shape.dims().end(), Allocate<int32_t>("dense_shape"));
}

void Outputs::AdoptMatrix(const CanonicalCsr& m) {
  AdoptPattern(m);
  Adopt("values", m.values, m.nnz);
}

void Outputs::AdoptPattern(const CanonicalCsr& m) {
  const int64_t announced = shapes_.dims[IndexOf("col_indices")][0];
  if (announced != kDependsOnData && announced != m.nnz) {
    Reject("the ", announced, " entries lie at only ", m.nnz, " distinct positions. A compiled ",
           "function cannot add up the entries that repeat a position, since it has fixed their ",
           "number. Make the matrix outside it, or pass each position once.");
  }
  Adopt("row_pointers", m.row_pointers, RowPointerCount(m.shape));
  Adopt("col_indices", m.cols, m.nnz);
  WriteDenseShape(m.shape);
}

int Outputs::IndexOf(std::string_view name) const {
  const Signature& signature = inputs_.signature();
  return signature.IndexOf(name, signature.outputs()) * inputs_.output_list_length();
}

}  // namespace tf_csr_ops::api
