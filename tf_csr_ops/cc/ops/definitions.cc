// Registers each op's Signature as a TensorFlow op definition.
#include <string>
#include <variant>
#include <vector>

#include "absl/strings/str_join.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/types.h"
#include "tf_csr_ops/cc/core/api/api.h"
#include "tf_csr_ops/cc/core/device/cpu/device.h"
#include "tf_csr_ops/cc/kernels/tensors.h"
#include "tf_csr_ops/cc/kernels/variant_ops.h"
#include "tf_csr_ops/cc/ops/shape_functions.h"

namespace tf_csr_ops {
namespace {

// As in "T: {float, double}".
template <typename Type>
std::string TypeAttribute(const char* name, const std::vector<Type>& types) {
  std::vector<std::string> names;
  for (const Type type : types) names.push_back(tf::DataTypeString(TensorFlowDType(type)));
  return Concat(name, ": {", absl::StrJoin(names, ", "), "}");
}

// As in "transpose_a: bool = false".
std::string Attribute(const api::AttributeSpec& spec) {
  std::string type = "list(int)", default_value = "[]";
  if (const auto* flag = std::get_if<bool>(&spec.example)) {
    type = "bool";
    default_value = *flag ? "true" : "false";
  } else if (const auto* choice = std::get_if<std::string>(&spec.example)) {
    type = Concat("{'", absl::StrJoin(spec.choices, "', '"), "'}");
    default_value = Concat("'", *choice, "'");
  }
  return Concat(spec.name, ": ", type, spec.has_default ? " = " + default_value : "");
}

// As in "a_values: T".
std::string Argument(const api::TensorSpec& spec, bool is_list) {
  const std::string type = spec.type == api::ElementType::kValue ? kDTypeAttribute
                           : spec.type == api::ElementType::kIndex
                               ? kIndexTypeAttribute
                               : tf::DataTypeString(TensorFlowDType(spec.type));
  return Concat(spec.name, ": ", is_list ? Concat(kListLengthAttribute, " * ") : "", type);
}

void Register(const api::Signature& op) {
  tf::register_op::OpDefBuilderWrapper builder(op.name().c_str());
  if (!op.dtypes().empty()) builder.Attr(TypeAttribute(kDTypeAttribute, op.dtypes()));
  if (!op.index_types().empty()) builder.Attr(TypeAttribute(kIndexTypeAttribute, op.index_types()));
  if (op.takes_lists()) builder.Attr(Concat(kListLengthAttribute, ": int >= 1"));
  // Only its shape function reads this one.
  if (op.name() == "TfCsrToVariant") builder.Attr("static_shape: shape = { unknown_rank: true }");
  for (const api::AttributeSpec& spec : op.attributes()) builder.Attr(Attribute(spec));
  for (const api::TensorSpec& spec : op.inputs()) builder.Input(Argument(spec, op.takes_lists()));
  for (const api::TensorSpec& spec : op.outputs()) builder.Output(Argument(spec, op.gives_lists()));
  builder.SetShapeFn(ShapeFunction(op))();
}

[[gnu::constructor]] void RegisterOps() {
  for (const auto& op : api::Ops<cpu::Device>()) Register(op.signature);
  for (const auto& op : VariantOps<cpu::Device>()) Register(op.signature);
}

}  // namespace
}  // namespace tf_csr_ops
