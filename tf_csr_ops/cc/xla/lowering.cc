#include "tf_csr_ops/cc/xla/lowering.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tensorflow/compiler/tf2xla/xla_op_kernel.h"
#include "tensorflow/compiler/tf2xla/xla_op_registry.h"
#include "tensorflow/core/framework/kernel_def_builder.h"
#include "tensorflow/core/platform/tensor_float_32_utils.h"
#include "tensorflow/core/util/determinism.h"
#include "tf_csr_ops/cc/kernels/context.h"
#include "tf_csr_ops/cc/kernels/op_call.h"
#include "tf_csr_ops/cc/xla/custom_call.h"
#include "tf_csr_ops/cc/xla/refusals.h"
#include "xla/hlo/builder/xla_builder.h"
#include "xla/shape_util.h"

namespace tf_csr_ops::compiled {
namespace {

namespace tf = tensorflow;

// The inputs of an op, as far as they are known while it is compiled.
struct KnownInputs {
  std::vector<tf::Tensor> constants;  // Owns the elements of the inputs that are constants.
  std::vector<bool> is_constant;      // One for each input.
  std::vector<TensorView> views;      // One for each input. Only the constants have data.
  std::vector<xla::XlaOp> operands;   // The inputs that are not constants.
  std::vector<xla::Shape> operand_shapes;
  // For each axis whose size XLA knows only a bound of, whether the size is below that bound.
  std::vector<xla::XlaOp> is_padded;
  // Whether the handler has to read an operand on the host, for which it would wait on a GPU.
  bool host_reads_operand = false;
};

// XLA gives room for the largest size to a tensor whose size depends on the data, and pads it. The
// kernels cannot tell padding from data, so the op is compiled for the largest size, and the call
// fails if it gets a smaller one. This serves the gradient of a tf.cond. Each tensor that it keeps
// from a branch has its full size whenever that branch was taken.
xla::XlaOp AtLargestSize(xla::XlaOp tensor, const xla::Shape& shape, KnownInputs& known) {
  for (size_t axis = 0; axis < shape.dimensions().size(); ++axis) {
    if (!shape.is_dynamic_dimension(axis)) continue;
    const xla::XlaOp bound = xla::ConstantR0<int32_t>(tensor.builder(), shape.dimensions(axis));
    known.is_padded.push_back(xla::Lt(xla::GetDimensionSize(tensor, axis), bound));
    tensor = xla::RemoveDynamicDimension(tensor, axis);
  }
  return tensor;
}

// The kernels read and write dense tensors in row-major order.
xla::Shape RowMajor(xla::PrimitiveType type, const Dims& dims) {
  return xla::ShapeUtil::MakeShapeWithDescendingLayout(type, dims);
}

// The elements of an input on the host, if they are known by now.
std::optional<tf::Tensor> ConstantOf(tf::XlaOpKernelContext* context, int input,
                                     const api::TensorSpec& spec) {
  if (spec.memory != api::Memory::kHost) return std::nullopt;
  // TensorFlow evaluates all that leads to an input, which is wasted if that includes an argument.
  const bool is_worth_trying =
      spec.decides_shapes || context->builder()->IsConstant(context->Input(input)).value_or(false);
  if (!is_worth_trying) return std::nullopt;
  const absl::StatusOr<tf::Tensor> constant = context->ConstantInputTensor(input);
  if (constant.ok()) return *constant;
  if (spec.decides_shapes) RejectUnknownShape(spec.name);
  return std::nullopt;
}

class Lowering : public tf::XlaOpKernel {
 public:
  Lowering(tf::OpKernelConstruction* construction, const api::OpDeclaration& op,
           const CapturePlanner& planner)
      : XlaOpKernel(construction), op_(op), planner_(planner) {
    OP_REQUIRES_OK(construction,
                   RunCore([&] { attributes_ = ReadAttributes(op_.signature, construction); }));
  }

  void Compile(tf::XlaOpKernelContext* context) override {
    OP_REQUIRES_OK(context, RunCore([&] { Lower(context); }));
  }

 private:
  void Lower(tf::XlaOpKernelContext* context) const {
    const KnownInputs known = ReadInputs(context);
    // The settings are compiled in, since they decide the scratch and what a GPU captures.
    const api::Settings settings{tf::OpDeterminismRequired(),
                                 tf::tensor_float_32_execution_enabled(), "XLA's device",
                                 /*sizes_are_fixed=*/true};
    const api::Inputs inputs(op_.signature, attributes_, settings, known.views);
    const api::OutputShapes shapes = CheckShapes(inputs, known);

    std::vector<int> computed;
    std::vector<xla::Shape> result_shapes;
    for (int output = 0; output < context->num_outputs(); ++output) {
      const api::TensorSpec& spec = op_.signature.outputs()[output / inputs.output_list_length()];
      const Dims& dims = shapes.dims[output];
      if (dims == Dims{api::kDependsOnData}) RejectSizeFromData(op_.signature.name());
      if (api::IsComputed(spec)) {
        CheckedTensorShape(dims);
        computed.push_back(output);
        result_shapes.push_back(RowMajor(context->output_xla_type(output), dims));
      } else if (spec.memory == api::Memory::kHost && !shapes.dense_shape.empty()) {
        context->SetConstantOutput(output, AsTensor(shapes.dense_shape));
      } else {
        context->SetOutputExpression(output, context->InputExpression(spec.same_as));
      }
    }

    // An op that computes nothing only checks, and the checks of shapes are done by now. If any
    // check is left, the call must count as a side effect, or XLA would remove it.
    const bool only_checks = computed.empty();
    if (only_checks && !known.host_reads_operand) return;
    std::string target = op_.signature.name();
    if (const std::optional<size_t> bytes = ScratchForCapture(inputs, known, result_shapes)) {
      target = CapturableTarget(target);
      result_shapes.push_back(RowMajor(xla::U8, {static_cast<int64_t>(*bytes)}));
    }
    const xla::XlaOp call = xla::CustomCallWithLayout(
        context->builder(), target, known.operands, xla::ShapeUtil::MakeTupleShape(result_shapes),
        known.operand_shapes, EncodeCall(inputs, known.is_constant),
        /*has_side_effect=*/only_checks, /*output_operand_aliasing=*/{}, /*literal=*/nullptr,
        xla::SCHEDULE_NONE, xla::API_VERSION_TYPED_FFI);
    for (size_t i = 0; i < computed.size(); ++i) {
      context->SetOutput(computed[i], xla::GetTupleElement(call, i));
    }
  }

  KnownInputs ReadInputs(tf::XlaOpKernelContext* context) const {
    KnownInputs known;
    for (int input = 0; input < context->num_inputs(); ++input) {
      const api::TensorSpec& spec = op_.signature.inputs()[input / attributes_.list_length];
      const absl::StatusOr<xla::Shape> shape = context->InputXlaShape(input);
      ThrowIfError(shape.status());
      const Dims dims(shape->dimensions().begin(), shape->dimensions().end());
      const std::optional<tf::Tensor> constant = ConstantOf(context, input, spec);
      known.is_constant.push_back(constant.has_value());
      if (constant) {
        known.views.push_back({dims, known.constants.emplace_back(*constant).data()});
      } else {
        known.views.push_back({dims, nullptr});
        known.host_reads_operand |= spec.memory == api::Memory::kHost;
        known.operands.push_back(AtLargestSize(context->Input(input), *shape, known));
        known.operand_shapes.push_back(RowMajor(shape->element_type(), dims));
      }
    }
    for (const xla::XlaOp flag : known.is_padded) {
      known.host_reads_operand = true;
      known.operands.push_back(flag);
      known.operand_shapes.push_back(RowMajor(xla::PRED, {}));
    }
    return known;
  }

  api::OutputShapes CheckShapes(const api::Inputs& inputs, const KnownInputs& known) const {
    try {
      return op_.output_shapes(inputs);
    } catch (const Error&) {
      if (!known.is_padded.empty()) RejectPadding();  // The error would name sizes that are bounds.
      throw;
    }
  }

  std::optional<size_t> ScratchForCapture(const api::Inputs& inputs, const KnownInputs& known,
                                          const std::vector<xla::Shape>& results) const {
    // A call with empty results may launch nothing, and XLA refuses to capture an empty graph.
    const bool is_empty =
        std::all_of(results.begin(), results.end(), xla::ShapeUtil::IsZeroElementArray);
    if (!planner_ || known.host_reads_operand || is_empty) return std::nullopt;
    return planner_(inputs);
  }

  static tf::Tensor AsTensor(const Dims& dense_shape) {
    tf::Tensor tensor(tf::DT_INT32, {static_cast<int64_t>(dense_shape.size())});
    std::copy(dense_shape.begin(), dense_shape.end(), static_cast<int32_t*>(tensor.data()));
    return tensor;
  }

  const api::OpDeclaration& op_;
  CapturePlanner planner_;
  api::Attributes attributes_;
};

class LoweringFactory : public tf::kernel_factory::OpKernelFactory {
 public:
  LoweringFactory(const api::OpDeclaration& op, CapturePlanner planner)
      : op_(op), planner_(std::move(planner)) {}

  tf::OpKernel* Create(tf::OpKernelConstruction* construction) override {
    return new Lowering(construction, op_, planner_);
  }

 private:
  const api::OpDeclaration& op_;
  CapturePlanner planner_;
};

}  // namespace

// REGISTER_XLA_OP would be too late once TensorFlow has run any op. A plain kernel on XLA's
// compiling device is found at any time.
void RegisterLowering(const api::OpDeclaration& op, std::string_view device_type,
                      CapturePlanner planner) {
  tf::KernelDefBuilder definition(op.signature.name().c_str());
  definition.Device(device_type == tf::DEVICE_GPU ? tf::DEVICE_GPU_XLA_JIT
                                                  : tf::DEVICE_CPU_XLA_JIT);
  // Auto-clustering takes any op that has such a kernel. This one refuses some calls that work
  // without XLA, and is compiled again for each number of entries, so nobody should get it unasked.
  // It therefore matches only nodes that python/runtime/tracing.py has marked to stay out of
  // clusters. An unmarked node, from a SavedModel of 0.1.0, stays out for lack of a kernel.
  definition.AttrConstraint("_XlaCompile", false);
  tf::kernel_factory::OpKernelRegistrar(definition.Build(), "tf_csr_ops::Lowering",
                                        std::make_unique<LoweringFactory>(op, std::move(planner)));
}

// Only XLA's own registry holds this. It gets a device that does not exist, so that it never makes
// a second kernel.
void RegisterConstantInputs(const api::Signature& op) {
  auto registration = tf::XlaOpRegistrationBuilder::Name(op.name());
  registration.Device("TF_CSR_OPS_NO_DEVICE");
  for (const api::TensorSpec& input : op.inputs()) {
    if (input.decides_shapes) registration.CompileTimeConstantInput(input.name);
  }
  // This stops TensorFlow's search for constants, as tracing.py explains.
  if (op.name() == "TfCsrCheckShape") registration.IsMetadataOp();
  tf::XlaOpRegistrar(registration.Build([](auto*) -> tf::OpKernel* { return nullptr; }));
}

}  // namespace tf_csr_ops::compiled
