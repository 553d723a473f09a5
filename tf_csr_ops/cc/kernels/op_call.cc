#include "tf_csr_ops/cc/kernels/op_call.h"

#include <algorithm>
#include <utility>

namespace tf_csr_ops {

namespace tf = tensorflow;

namespace {

int64_t VectorLength(const tf::Tensor& tensor, std::string_view name) {
  if (tensor.dims() != 1) {
    Reject(name, " must be a vector, not of shape ", DimsText(DimsOf(tensor)));
  }
  return tensor.NumElements();
}

}  // namespace

void CheckValueCount(const tf::Tensor& values, int64_t entries, std::string_view name) {
  if (VectorLength(values, "values") != entries) {
    Reject(name, " has ", values.NumElements(), " values, but indices for ", entries);
  }
}

std::vector<int64_t> DimsOf(const tf::Tensor& tensor) {
  const auto dims = tensor.shape().dim_sizes();
  return {dims.begin(), dims.end()};
}

std::vector<int64_t> OpCall::ReadIntegers(std::string_view name) {
  const tf::Tensor& tensor = ReadTensor();
  const int64_t count = VectorLength(tensor, name);
  const auto copy = [&](const auto* first) { return std::vector<int64_t>(first, first + count); };
  return tensor.dtype() == tf::DT_INT32 ? copy(static_cast<const int32_t*>(tensor.data()))
                                        : copy(static_cast<const int64_t*>(tensor.data()));
}

NamedInput OpCall::ReadMatrix(std::string_view name) {
  return Read(name, CoreDType(context_->input_dtype(next_input_ + 2)), /*with_values=*/true);
}

NamedInput OpCall::ReadPattern(std::string_view name, DType dtype) {
  return Read(name, dtype, /*with_values=*/false);
}

NamedInput OpCall::Read(std::string_view name, DType dtype, bool with_values) {
  const tf::Tensor& row_pointers = ReadTensor();
  const tf::Tensor& cols = ReadTensor();
  const tf::Tensor* values = with_values ? &ReadTensor() : nullptr;
  const Shape shape(ReadDims());
  const int64_t nnz = VectorLength(cols, "col_indices");
  if (VectorLength(row_pointers, "row_pointers") != shape.tall_rows() + int64_t{1}) {
    Reject(name, " has ", row_pointers.NumElements(), " row pointers, but its shape ", shape,
           " needs ", shape.tall_rows() + int64_t{1});
  }
  if (values) CheckValueCount(*values, nnz, name);
  return {{shape, dtype, nnz, lent_.Lend<int64_t>(row_pointers),
           cols.dtype() == tf::DT_UINT32 ? lent_.Lend<int32_t>(cols) : nullptr,
           values ? lent_.Lend(*values) : nullptr},
          name};
}

CooIndices OpCall::AsIndices(const tf::Tensor& indices, const Shape& shape) const {
  const int64_t rank = shape.dims().size();
  if (indices.dims() != 2 || indices.dim_size(1) != rank) {
    Reject("indices into shape ", shape, " must have shape [n,", rank, "], not ",
           DimsText(DimsOf(indices)));
  }
  return {static_cast<const int64_t*>(indices.data()), indices.dim_size(0)};
}

void* OpCall::WriteTensor(const std::vector<int64_t>& dims) {
  tf::TensorShape shape;
  ThrowIfError(tf::TensorShape::BuildTensorShape(dims, &shape));
  // TensorFlow does not check that the size in bytes fits.
  if (shape.num_elements() > int64_t{1} << 56) {
    Fail(ErrorCode::kResourceExhausted, "cannot allocate a tensor of shape ", DimsText(dims));
  }
  tf::Tensor* output;
  ThrowIfError(context_->allocate_output(next_output_++, shape, &output));
  return output->data();
}

void* OpCall::WriteTensorIfUsed(const std::vector<int64_t>& dims) {
  if (context_->output_required(next_output_)) return WriteTensor(dims);
  WriteTensor({0});
  return nullptr;
}

void OpCall::WriteShape(const Shape& shape) {
  const std::vector<int64_t>& dims = shape.dims();
  std::copy(dims.begin(), dims.end(),
            static_cast<int32_t*>(WriteTensor({static_cast<int64_t>(dims.size())})));
}

void OpCall::WriteMatrix(const Csr& m) {
  WriteArray(m.row_pointers, m.shape.tall_rows() + int64_t{1});
  WriteArray(m.cols, m.nnz);
  WriteArray(m.values, m.nnz);
  WriteShape(m.shape);
}

void OpCall::WritePattern(const Csr& m) {
  WriteArray(m.row_pointers, m.shape.tall_rows() + int64_t{1});
  WriteArray(m.cols, m.nnz);
  WriteShape(m.shape);
}

void OpCall::WriteArray(std::shared_ptr<const void> array, int64_t count) {
  const int index = next_output_++;
  context_->set_output(
      index, lent_.AsTensor(std::move(array), context_->expected_output_dtype(index), count));
}

}  // namespace tf_csr_ops
