// How a call gets from lowering.cc, which compiles it, to the handler that runs it.
//
// An op becomes an XLA custom call, whose target has the op's name:
//
//   its attributes    are the op's name and attributes, and the inputs that decide shapes;
//   its operands      are the other inputs, in the order of the signature, and then any number of
//                     flags, each of which tells that XLA has padded an input;
//   its results       are the outputs for which IsComputed holds, in the same order.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tf_csr_ops/cc/core/api/inputs.h"
#include "xla/ffi/api/ffi.h"

namespace tf_csr_ops::compiled {

// The other outputs are known when the call is compiled: they are shapes, or inputs passed on.
inline bool IsComputed(const api::TensorSpec& output) {
  return output.memory == api::Memory::kDevice && output.same_as.empty();
}

// Gives the attributes of the custom call, as the text of an MLIR dictionary.
std::string EncodeCall(const api::Inputs& inputs);

// These three read back what EncodeCall wrote. The views are valid while the handler runs.
std::string_view DecodeOpName(const xla::ffi::Dictionary& call);
api::Attributes DecodeAttributes(const api::Signature& signature, const xla::ffi::Dictionary& call);
// All inputs of the op, of which some are in `call` and the others in `operands`. It rejects
// padded ones.
std::vector<TensorView> DecodeInputs(const api::Signature& signature, int list_length,
                                     const xla::ffi::Dictionary& call,
                                     const xla::ffi::RemainingArgs& operands);

// Unpacks what XLA's interface gives. It fails only if the two sides disagree.
template <typename T>
T ValueOf(const xla::ffi::ErrorOr<T>& result) {
  if (!result.has_value()) Fail(ErrorCode::kInternal, result.error().message());
  return result.value();
}

}  // namespace tf_csr_ops::compiled
