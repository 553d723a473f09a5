#include "tf_csr_ops/cc/xla/custom_call.h"

#include <cstdint>
#include <variant>

#include "absl/strings/str_join.h"
#include "tensorflow/core/platform/logging.h"
#include "tf_csr_ops/cc/xla/refusals.h"

namespace tf_csr_ops::compiled {
namespace {

namespace ffi = xla::ffi;

// The underscore keeps these apart from the names in a signature.
constexpr char kOpName[] = "_op", kDType[] = "_dtype", kIndexType[] = "_index_type",
               kListLength[] = "_list_length", kDeterministic[] = "_deterministic",
               kAllowTf32[] = "_allow_tf32";

std::string ArrayText(const char* type, const std::vector<int64_t>& elements) {
  return Concat("array<", type, elements.empty() ? "" : ": ", absl::StrJoin(elements, ", "), ">");
}

// A string is an op's name or one of an attribute's choices, so it needs no escapes.
std::string Text(const std::string& value) { return Concat('"', value, '"'); }
std::string Text(bool value) { return value ? "true" : "false"; }
std::string Text(int32_t value) { return Concat(value, " : i32"); }
std::string Text(const std::vector<int64_t>& value) { return ArrayText("i64", value); }

// Unpacks what XLA's interface gives. It fails only if the two sides disagree.
template <typename T>
T ValueOf(const ffi::ErrorOr<T>& result) {
  if (!result.has_value()) Fail(ErrorCode::kInternal, result.error().message());
  return result.value();
}

api::AttributeValue DecodeAttribute(const api::AttributeSpec& spec, const ffi::Dictionary& call) {
  if (std::holds_alternative<bool>(spec.example)) return ValueOf(call.get<bool>(spec.name));
  if (std::holds_alternative<std::string>(spec.example)) {
    return std::string(ValueOf(call.get<std::string_view>(spec.name)));
  }
  const auto list = ValueOf(call.get<ffi::Span<const int64_t>>(spec.name));
  return std::vector<int64_t>(list.begin(), list.end());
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

api::Settings DecodeSettings(const ffi::Dictionary& call) {
  return {ValueOf(call.get<bool>(kDeterministic)), ValueOf(call.get<bool>(kAllowTf32)),
          "XLA's device", /*sizes_are_fixed=*/true};
}

// In an op that compiles, each constant is a vector of int32 or of int64, or a float64 scalar. That
// travels as an int64 with the same bits, since a decimal text could round it.
std::vector<int64_t> ConstantElements(const api::Inputs& inputs, const api::TensorSpec& spec,
                                      int place_in_list) {
  if (spec.type != api::ElementType::kFloat64) return inputs.Integers(spec.name, place_in_list);
  return {BitCast<int64_t>(inputs.Scalar<double>(spec.name))};
}

// The name of the call's attribute that holds a constant input.
std::string ConstantName(const api::TensorSpec& spec, int place_in_list) {
  return place_in_list == 0 ? spec.name : spec.name + "_" + std::to_string(place_in_list);
}

bool IsNarrow(const api::TensorSpec& input, const api::Attributes& attributes) {
  const bool is_index = input.type == api::ElementType::kIndex;
  return (is_index ? attributes.index_type : input.type) == api::ElementType::kInt32;
}

template <typename Integer>
TensorView DecodeConstant(const api::TensorSpec& spec, const std::string& name,
                          const ffi::Dictionary& call) {
  const auto elements = ValueOf(call.get<ffi::Span<const Integer>>(name));
  if (spec.type == api::ElementType::kFloat64) return {{}, elements.begin()};
  return {{static_cast<int64_t>(elements.size())}, elements.begin()};
}

}  // namespace

std::string EncodeCall(const api::Inputs& inputs, const std::vector<bool>& is_constant) {
  const api::Signature& signature = inputs.signature();
  std::vector<std::string> entries;
  const auto add = [&](std::string_view name, const std::string& text) {
    entries.push_back(Concat(name, " = ", text));
  };
  add(kOpName, Text(signature.name()));
  add(kDType, Text(static_cast<int32_t>(inputs.dtype())));
  add(kIndexType, Text(static_cast<int32_t>(inputs.index_type())));
  add(kListLength, Text(inputs.list_length()));
  add(kDeterministic, Text(inputs.settings().deterministic));
  add(kAllowTf32, Text(inputs.settings().allow_tf32));
  for (const api::AttributeSpec& spec : signature.attributes()) {
    const auto text = [&](const auto& example) {
      return Text(inputs.Attribute<std::decay_t<decltype(example)>>(spec.name));
    };
    add(spec.name, std::visit(text, spec.example));
  }
  for (size_t input = 0; input < is_constant.size(); ++input) {
    if (!is_constant[input]) continue;
    const api::TensorSpec& spec = signature.inputs()[input / inputs.list_length()];
    const char* type = IsNarrow(spec, inputs.attributes()) ? "i32" : "i64";
    const int place = input % inputs.list_length();
    add(ConstantName(spec, place), ArrayText(type, ConstantElements(inputs, spec, place)));
  }
  return Concat("{", absl::StrJoin(entries, ", "), "}");
}

std::string_view DecodeOpName(const ffi::Dictionary& call) {
  return ValueOf(call.get<std::string_view>(kOpName));
}

DecodedCall::DecodedCall(const api::Signature& signature, const ffi::Dictionary& call,
                         const ffi::RemainingArgs& operands, const CopyToHost& copy_to_host)
    : attributes_(DecodeAttributes(signature, call)),
      inputs_(signature, attributes_, DecodeSettings(call),
              DecodeTensors(signature, call, operands, copy_to_host)) {}

std::vector<TensorView> DecodedCall::DecodeTensors(const api::Signature& signature,
                                                   const ffi::Dictionary& call,
                                                   const ffi::RemainingArgs& operands,
                                                   const CopyToHost& copy_to_host) {
  size_t next_operand = 0;
  const auto take_operand = [&](api::Memory memory) -> TensorView {
    const auto buffer = ValueOf(operands.get<ffi::AnyBuffer>(next_operand++));
    const Dims dims(buffer.dimensions().begin(), buffer.dimensions().end());
    if (memory == api::Memory::kDevice) return {dims, buffer.untyped_data()};
    std::vector<std::byte>& copy = copies_on_host_.emplace_back(buffer.size_bytes());
    copy_to_host(copy.data(), buffer.untyped_data(), copy.size());
    return {dims, copy.data()};
  };

  std::vector<TensorView> tensors;
  for (const api::TensorSpec& spec : signature.inputs()) {
    for (int i = 0; i < attributes_.list_length; ++i) {
      const std::string name = spec.memory == api::Memory::kHost ? ConstantName(spec, i) : "";
      if (name.empty() || !call.contains(name)) {
        tensors.push_back(take_operand(spec.memory));
      } else {
        tensors.push_back(IsNarrow(spec, attributes_) ? DecodeConstant<int32_t>(spec, name, call)
                                                      : DecodeConstant<int64_t>(spec, name, call));
      }
    }
  }
  while (next_operand < operands.size()) {
    const TensorView is_padded = take_operand(api::Memory::kHost);
    if (*static_cast<const bool*>(is_padded.data)) RejectPadding();
  }
  return tensors;
}

std::vector<api::Block> DecodeResults(const ffi::RemainingRets& results) {
  std::vector<api::Block> blocks;
  for (size_t i = 0; i < results.size(); ++i) {
    auto buffer = ValueOf(results.get<ffi::AnyBuffer>(i));
    blocks.push_back({buffer->untyped_data(), buffer->size_bytes()});
  }
  return blocks;
}

void RegisterHandler(const std::string& target, const char* platform, XLA_FFI_Handler* handler) {
  const XLA_FFI_Api* xla = XLA_FFI_GetApi();
  if (XLA_FFI_Error* error = ffi::Ffi::RegisterStaticHandler(xla, target, platform, handler)) {
    LOG(ERROR) << "XLA cannot run " << target << ": " << ffi::internal::GetErrorMessage(xla, error);
    ffi::internal::DestroyError(xla, error);
  }
}

}  // namespace tf_csr_ops::compiled
