#include "tf_csr_ops/cc/xla/call_attributes.h"

#include <cstdint>
#include <variant>

#include "absl/strings/str_join.h"
#include "tf_csr_ops/cc/xla/refusals.h"

namespace tf_csr_ops::compiled {
namespace {

namespace ffi = xla::ffi;

// The underscore keeps these apart from the names in a signature.
constexpr char kOpName[] = "_op", kDType[] = "_dtype", kIndexType[] = "_index_type",
               kListLength[] = "_list_length";

std::string ArrayText(const char* type, const std::vector<int64_t>& elements) {
  return Concat("array<", type, elements.empty() ? "" : ": ", absl::StrJoin(elements, ", "), ">");
}

// A string is an op's name or one of an attribute's choices, so it needs no escapes.
std::string Text(const std::string& value) { return Concat('"', value, '"'); }
std::string Text(bool value) { return value ? "true" : "false"; }
std::string Text(int32_t value) { return Concat(value, " : i32"); }
std::string Text(const std::vector<int64_t>& value) { return ArrayText("i64", value); }

api::AttributeValue DecodeAttribute(const api::AttributeSpec& spec, const ffi::Dictionary& call) {
  if (std::holds_alternative<bool>(spec.example)) return ValueOf(call.get<bool>(spec.name));
  if (std::holds_alternative<std::string>(spec.example)) {
    return std::string(ValueOf(call.get<std::string_view>(spec.name)));
  }
  const auto list = ValueOf(call.get<ffi::Span<const int64_t>>(spec.name));
  return std::vector<int64_t>(list.begin(), list.end());
}

// In an op that compiles, each input that decides shapes is a vector of int32 or of int64.
bool IsNarrow(const api::TensorSpec& input) { return input.type == api::ElementType::kInt32; }

template <typename Integer>
TensorView DecodeVector(const api::TensorSpec& spec, const ffi::Dictionary& call) {
  const auto elements = ValueOf(call.get<ffi::Span<const Integer>>(spec.name));
  return {{static_cast<int64_t>(elements.size())}, elements.begin()};
}

}  // namespace

std::string EncodeCall(const api::Inputs& inputs) {
  const api::Signature& signature = inputs.signature();
  std::vector<std::string> entries;
  const auto add = [&](std::string_view name, const std::string& text) {
    entries.push_back(Concat(name, " = ", text));
  };
  add(kOpName, Text(signature.name()));
  add(kDType, Text(static_cast<int32_t>(inputs.dtype())));
  add(kIndexType, Text(static_cast<int32_t>(inputs.index_type())));
  add(kListLength, Text(inputs.list_length()));
  for (const api::AttributeSpec& spec : signature.attributes()) {
    const auto text = [&](const auto& example) {
      return Text(inputs.Attribute<std::decay_t<decltype(example)>>(spec.name));
    };
    add(spec.name, std::visit(text, spec.example));
  }
  for (const api::TensorSpec& spec : signature.inputs()) {
    if (!spec.decides_shapes) continue;
    add(spec.name, ArrayText(IsNarrow(spec) ? "i32" : "i64", inputs.Integers(spec.name)));
  }
  return Concat("{", absl::StrJoin(entries, ", "), "}");
}

std::string_view DecodeOpName(const ffi::Dictionary& call) {
  return ValueOf(call.get<std::string_view>(kOpName));
}

api::Attributes DecodeAttributes(const api::Signature& signature, const ffi::Dictionary& call) {
  api::Attributes attributes;
  attributes.dtype = static_cast<DType>(ValueOf(call.get<int32_t>(kDType)));
  attributes.index_type = static_cast<api::ElementType>(ValueOf(call.get<int32_t>(kIndexType)));
  attributes.list_length = ValueOf(call.get<int32_t>(kListLength));
  for (const api::AttributeSpec& spec : signature.attributes()) {
    attributes.values.push_back(DecodeAttribute(spec, call));
  }
  return attributes;
}

std::vector<TensorView> DecodeInputs(const api::Signature& signature, int list_length,
                                     const ffi::Dictionary& call,
                                     const ffi::RemainingArgs& operands) {
  std::vector<TensorView> tensors;
  size_t next_operand = 0;
  for (const api::TensorSpec& spec : signature.inputs()) {
    if (spec.decides_shapes) {
      tensors.push_back(IsNarrow(spec) ? DecodeVector<int32_t>(spec, call)
                                       : DecodeVector<int64_t>(spec, call));
      continue;
    }
    for (int i = 0; i < list_length; ++i) {
      const auto buffer = ValueOf(operands.get<ffi::AnyBuffer>(next_operand++));
      const auto dims = buffer.dimensions();
      tensors.push_back({Dims(dims.begin(), dims.end()), buffer.untyped_data()});
    }
  }
  while (next_operand < operands.size()) {
    const auto is_padded = ValueOf(operands.get<ffi::BufferR0<ffi::PRED>>(next_operand++));
    if (*is_padded.typed_data()) RejectPadding();
  }
  return tensors;
}

}  // namespace tf_csr_ops::compiled
