#include "tf_csr_ops/cc/kernels/variant.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "tensorflow/core/kernels/sparse/sparse_matrix.h"
#include "tf_csr_ops/cc/kernels/context.h"

namespace tf_csr_ops {
namespace {

namespace tf = tensorflow;

constexpr int64_t kMaxVariantEntries = std::numeric_limits<int32_t>::max();

// The variant has no others.
DType CoreDType(tf::DataType dtype) {
  if (dtype == tf::DT_FLOAT) return DType::kFloat32;
  if (dtype == tf::DT_DOUBLE) return DType::kFloat64;
  return dtype == tf::DT_COMPLEX64 ? DType::kComplex64 : DType::kComplex128;
}

const int32_t* Indices(const tf::Tensor& tensor) { return static_cast<int32_t*>(tensor.data()); }

tf::AllocatorAttributes OnHost() {
  tf::AllocatorAttributes attributes;
  attributes.set_on_host(true);
  return attributes;
}

}  // namespace

CsrInput ReadVariant(const tf::Tensor& tensor, tf::DataType dtype, std::string_view name) {
  if (tensor.dims() != 0) {
    Reject(name, " must be a scalar variant, but has shape ", tensor.shape().DebugString());
  }
  const tf::Variant& variant = tensor.scalar<tf::Variant>()();
  const auto* matrix = variant.get<tf::CSRSparseMatrix>();
  if (!matrix) Reject(name, " must hold a CSRSparseMatrix, not '", variant.TypeName(), "'");
  if (const absl::Status status = matrix->Validate(); !status.ok()) {
    Reject(name, " is malformed: ", status.message());
  }
  if (matrix->dtype() != dtype) {
    Reject(name, " has dtype ", NameOf(CoreDType(matrix->dtype())), ", but the op's type is ",
           NameOf(CoreDType(dtype)));
  }
  const auto dims = matrix->dense_shape().vec<int64_t>();
  return {Shape({dims.data(), dims.data() + dims.size()}),
          CoreDType(dtype),
          matrix->values().NumElements(),
          MemberRowPointers{Indices(matrix->row_pointers()), Indices(matrix->batch_pointers())},
          Indices(matrix->col_indices()),
          matrix->values().data()};
}

VariantWriter::VariantWriter(tf::OpKernelContext* context, const Shape& shape, tf::DataType dtype,
                             int64_t nnz)
    : context_(context) {
  if (nnz > kMaxVariantEntries) {
    Reject("the result, of shape ", shape, ", has ", nnz,
           " entries, but a CSRSparseMatrix holds at most ", kMaxVariantEntries);
  }
  const auto allocate = [&](tf::DataType type, int64_t count, tf::AllocatorAttributes where = {}) {
    tf::Tensor tensor;
    ThrowIfError(context->allocate_temp(type, {count}, &tensor, where));
    return tensor;
  };
  const int64_t members = shape.members();
  dense_shape_ = allocate(tf::DT_INT64, shape.dims().size(), OnHost());
  batch_pointers_ = allocate(tf::DT_INT32, members + 1, OnHost());
  row_pointers_ = allocate(tf::DT_INT32, members + shape.tall_rows());
  cols_ = allocate(tf::DT_INT32, nnz);
  values_ = allocate(dtype, nnz);

  std::copy(shape.dims().begin(), shape.dims().end(), dense_shape_.vec<int64_t>().data());
  batch_pointers_.vec<int32_t>()(0) = 0;
  batch_pointers_.vec<int32_t>()(members) = nnz;
}

int32_t* VariantWriter::missing_batch_pointers() {
  return batch_pointers_.NumElements() > 2 ? batch_pointers_.vec<int32_t>().data() : nullptr;
}

void VariantWriter::SetOutput(int index) {
  tf::CSRSparseMatrix matrix;
  ThrowIfError(tf::CSRSparseMatrix::CreateCSRSparseMatrix(
      values_.dtype(), dense_shape_, batch_pointers_, row_pointers_, cols_, values_, &matrix));
  tf::Tensor* output;
  ThrowIfError(context_->allocate_output(index, {}, &output, OnHost()));
  output->scalar<tf::Variant>()() = std::move(matrix);
}

}  // namespace tf_csr_ops
