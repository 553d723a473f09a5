#include "tf_csr_ops/cc/kernels/op_call.h"

#include <utility>
#include <variant>
#include <vector>

#include "tensorflow/core/platform/tensor_float_32_utils.h"
#include "tensorflow/core/util/determinism.h"
#include "tf_csr_ops/cc/kernels/context.h"

namespace tf_csr_ops {

namespace tf = tensorflow;

namespace {

api::Settings SettingsOf(const tf::OpKernelContext* context) {
  return {tf::OpDeterminismRequired(), tf::tensor_float_32_execution_enabled(),
          context->device()->name()};
}

std::vector<TensorView> ViewInputs(const tf::OpKernelContext* context) {
  std::vector<TensorView> views;
  views.reserve(context->num_inputs());
  for (int i = 0; i < context->num_inputs(); ++i) {
    const tf::Tensor& tensor = context->input(i);
    const auto dims = tensor.shape().dim_sizes();
    views.push_back({{dims.begin(), dims.end()}, tensor.data()});
  }
  return views;
}

}  // namespace

tf::TensorShape CheckedTensorShape(const Dims& dims) {
  tf::TensorShape shape;
  ThrowIfError(tf::TensorShape::BuildTensorShape(dims, &shape));
  if (shape.num_elements() > int64_t{1} << 56) {
    Fail(ErrorCode::kResourceExhausted, "cannot allocate a tensor of shape ", DimsText(dims));
  }
  return shape;
}

api::Attributes ReadAttributes(const api::Signature& signature,
                               tf::OpKernelConstruction* construction) {
  const auto read = [&](const std::string& name, auto value) {
    ThrowIfError(construction->GetAttr(name, &value));
    return value;
  };
  api::Attributes attributes;
  if (!signature.dtypes().empty())
    attributes.dtype = CoreDType(read(kDTypeAttribute, tf::DataType()));
  for (const api::ElementType type : signature.index_types()) {
    if (TensorFlowDType(type) == read(kIndexTypeAttribute, tf::DataType()))
      attributes.index_type = type;
  }
  if (signature.takes_lists()) attributes.list_length = read(kListLengthAttribute, int32_t());
  for (const api::AttributeSpec& spec : signature.attributes()) {
    std::visit(
        [&](const auto& example) { attributes.values.emplace_back(read(spec.name, example)); },
        spec.example);
  }
  return attributes;
}

OpCall::OpCall(tf::OpKernelContext* context, const api::Signature& signature,
               const api::Attributes& attributes)
    : context_(context), inputs_(signature, attributes, SettingsOf(context), ViewInputs(context)) {}

LentTensors& OpCall::lent() {
  // Most calls never need them, and lending counts a reference to each.
  if (!std::exchange(has_lent_inputs_, true)) {
    for (int i = 0; i < context_->num_inputs(); ++i) lent_.Lend(context_->input(i));
  }
  return lent_;
}

void* OpCall::Allocate(int output, const Dims& dims) {
  tf::Tensor* tensor;
  ThrowIfError(context_->allocate_output(output, CheckedTensorShape(dims), &tensor));
  return tensor->data();
}

void OpCall::Adopt(int output, std::shared_ptr<const void> array, int64_t count) {
  const LentTensors& owners = IsBorrowed(array) ? lent() : lent_;
  context_->set_output(
      output, owners.AsTensor(std::move(array), context_->expected_output_dtype(output), count));
}

}  // namespace tf_csr_ops
