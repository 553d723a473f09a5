#include "tf_csr_ops/cc/kernels/variant.h"

#include <algorithm>
#include <utility>

#include "tensorflow/core/kernels/sparse/sparse_matrix.h"
#include "tf_csr_ops/cc/kernels/context.h"

namespace tf_csr_ops {
namespace {

namespace tf = tensorflow;

tf::AllocatorAttributes OnHost() {
  tf::AllocatorAttributes attributes;
  attributes.set_on_host(true);
  return attributes;
}

}  // namespace

tf::TypeIndex VariantTypeIndex() { return tf::TypeIndex::Make<tf::CSRSparseMatrix>(); }

UncheckedCsr ReadVariant(const tf::Variant& variant, std::string_view name, LentTensors& lent) {
  const auto* matrix = variant.get<tf::CSRSparseMatrix>();
  if (!matrix) Reject(name, " must hold a CSRSparseMatrix, not '", variant.TypeName(), "'");
  if (const absl::Status status = matrix->Validate(); !status.ok()) {
    Reject(name, " is malformed: ", status.message());
  }
  const auto dims = matrix->dense_shape().vec<int64_t>();
  const MemberRowPointers pointers{static_cast<int32_t*>(matrix->row_pointers().data()),
                                   static_cast<int32_t*>(matrix->batch_pointers().data())};
  return {name,
          Shape({dims.data(), dims.data() + dims.size()}),
          CoreDType(matrix->dtype()),
          matrix->values().NumElements(),
          pointers,
          lent.Lend<int32_t>(matrix->col_indices()),
          lent.Lend(matrix->values())};
}

UncheckedCsr ReadVariant(const tf::Tensor& tensor, tf::DataType dtype, std::string_view name,
                         LentTensors& lent) {
  if (tensor.dims() != 0) {
    Reject(name, " must be a scalar variant, but has shape ", tensor.shape().DebugString());
  }
  const UncheckedCsr matrix = ReadVariant(tensor.scalar<tf::Variant>()(), name, lent);
  if (matrix.dtype != CoreDType(dtype)) {
    Reject(name, " has dtype ", NameOf(matrix.dtype), ", but the op's type is ",
           NameOf(CoreDType(dtype)));
  }
  return matrix;
}

VariantWriter::VariantWriter(tf::OpKernelContext* context, const Shape& shape, int64_t nnz)
    : shape_(shape) {
  if (shape.dims().size() > 3) Reject("a CSRSparseMatrix has rank 2 or 3, not shape ", shape);
  if (nnz > kMaxVariantEntries) {
    Reject("the result, of shape ", shape, ", has ", nnz,
           " entries, but a CSRSparseMatrix holds at most ", kMaxVariantEntries);
  }
  const int64_t members = shape.members();
  dense_shape_ = AllocateVector(context, tf::DT_INT64, shape.dims().size(), OnHost());
  batch_pointers_ = AllocateVector(context, tf::DT_INT32, members + 1, OnHost());
  row_pointers_ = AllocateVector(context, tf::DT_INT32, members + shape.tall_rows());

  std::copy(shape.dims().begin(), shape.dims().end(), dense_shape_.vec<int64_t>().data());
  Indices(batch_pointers_)[0] = 0;
  Indices(batch_pointers_)[members] = nnz;
}

void VariantWriter::Assemble(const tf::Tensor& cols, const tf::Tensor& values,
                             tf::Variant* variant) const {
  tf::CSRSparseMatrix matrix;
  ThrowIfError(tf::CSRSparseMatrix::CreateCSRSparseMatrix(
      values.dtype(), dense_shape_, batch_pointers_, row_pointers_, cols, values, &matrix));
  *variant = std::move(matrix);
}

tf::Variant* AllocateVariantOutput(tf::OpKernelContext* context) {
  tf::Tensor* output;
  ThrowIfError(context->allocate_output(0, {}, &output, OnHost()));
  return output->scalar<tf::Variant>().data();
}

}  // namespace tf_csr_ops
