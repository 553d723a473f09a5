#include "tf_csr_ops/cc/core/api/inputs.h"

#include <utility>

#include "tf_csr_ops/cc/core/base/error.h"

namespace tf_csr_ops::api {
namespace {

int64_t VectorLength(const TensorView& tensor, std::string_view description) {
  if (tensor.dims.size() != 1)
    Reject(description, " must be a vector, not of shape ", DimsText(tensor.dims));
  return tensor.dims[0];
}

template <typename Integer>
std::vector<int64_t> Widened(const void* elements, int64_t count) {
  const auto* first = static_cast<const Integer*>(elements);
  return std::vector<int64_t>(first, first + count);
}

}  // namespace

const TensorView& Inputs::Tensor(std::string_view name, int place_in_list) const {
  return tensors_[signature_.IndexOf(name, signature_.inputs()) * list_length() + place_in_list];
}

UncheckedCsr Inputs::Matrix(std::string_view name, int place_in_list) const {
  const MatrixSpec& spec = signature_.matrices()[signature_.IndexOf(name, signature_.matrices())];
  int next = spec.first_input;
  const auto take = [&] { return &tensors_[next++ * list_length() + place_in_list]; };
  const TensorView* row_pointers = take();
  const TensorView* cols = take();
  const TensorView* values = spec.has_values ? take() : nullptr;
  return AsMatrix(spec.description, Shape(ReadIntegers(next, place_in_list, "a shape")), dtype(),
                  *row_pointers, *cols, values);
}

std::vector<UncheckedCsr> Inputs::Matrices(std::string_view name) const {
  std::vector<UncheckedCsr> matrices;
  for (int i = 0; i < list_length(); ++i) matrices.push_back(Matrix(name, i));
  return matrices;
}

int64_t Inputs::Length(std::string_view name) const { return VectorLength(Tensor(name), name); }

std::vector<int64_t> Inputs::Integers(std::string_view name, int place_in_list) const {
  return ReadIntegers(signature_.IndexOf(name, signature_.inputs()), place_in_list, name);
}

Dims Inputs::Sizes(std::string_view name) const {
  return ReadIntegers(signature_.IndexOf(name, signature_.inputs()), 0, "a shape");
}

std::vector<int64_t> Inputs::ReadIntegers(int input, int place_in_list,
                                          std::string_view description) const {
  const TensorView& tensor = tensors_[input * list_length() + place_in_list];
  const int64_t count = VectorLength(tensor, description);
  const ElementType declared = signature_.inputs()[input].type;
  const ElementType type = declared == ElementType::kIndex ? index_type() : declared;
  return type == ElementType::kInt32 ? Widened<int32_t>(tensor.data, count)
                                     : Widened<int64_t>(tensor.data, count);
}

void CheckValueCount(const TensorView& values, int64_t entries, std::string_view description) {
  if (const int64_t count = VectorLength(values, "values"); count != entries) {
    Reject(description, " has ", count, " values, but indices for ", entries);
  }
}

UncheckedCsr AsMatrix(std::string_view description, Shape shape, DType dtype,
                      const TensorView& row_pointers, const TensorView& cols,
                      const TensorView* values) {
  const int64_t nnz = VectorLength(cols, "col_indices");
  const int64_t count = VectorLength(row_pointers, "row_pointers");
  if (const int64_t needed = shape.tall_rows() + int64_t{1}; count != needed) {
    Reject(description, " has ", count, " row pointers, but its shape ", shape, " needs ", needed);
  }
  if (values) CheckValueCount(*values, nnz, description);
  return {description,
          std::move(shape),
          dtype,
          nnz,
          static_cast<const int64_t*>(row_pointers.data),
          static_cast<const int32_t*>(cols.data),
          values ? values->data : nullptr};
}

}  // namespace tf_csr_ops::api
