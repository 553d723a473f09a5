// How a call gets from lowering.cc, which compiles it, to the handler that runs it.
//
// An op becomes an XLA custom call:
//
// - Its target is the op's name, or CapturableTarget of that.
// - Its attributes are the op's name, attributes and settings, and the inputs that are constants.
// - Its operands are the other inputs, in the order of the signature. Any number of flags follow,
//   each of which tells that XLA has padded an input.
// - Its results are the outputs for which IsComputed holds, in the same order. A capturable call
//   has one more, which is its scratch.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "tf_csr_ops/cc/core/api/fixed_outputs.h"
#include "tf_csr_ops/cc/core/api/inputs.h"
#include "xla/ffi/api/ffi.h"

namespace tf_csr_ops::compiled {

// XLA learns from a target's handler whether it may capture a call, so such calls have their own.
inline std::string CapturableTarget(const std::string& op) { return op + "Capturable"; }

// Gives the attributes of the custom call, as the text of an MLIR dictionary. `is_constant` has an
// element for each input.
std::string EncodeCall(const api::Inputs& inputs, const std::vector<bool>& is_constant);

std::string_view DecodeOpName(const xla::ffi::Dictionary& call);

// Reads back what EncodeCall wrote, and joins it with the operands. It rejects padded ones.
class DecodedCall {
 public:
  // Fetches from the device's memory an operand that the op reads on the host.
  using CopyToHost = std::function<void(void* to, const void* from, size_t bytes)>;

  DecodedCall(const api::Signature& signature, const xla::ffi::Dictionary& call,
              const xla::ffi::RemainingArgs& operands, const CopyToHost& copy_to_host);
  DecodedCall(const DecodedCall&) = delete;

  const api::Inputs& inputs() const { return inputs_; }  // Valid while the handler runs.

 private:
  std::vector<TensorView> DecodeTensors(const api::Signature& signature,
                                        const xla::ffi::Dictionary& call,
                                        const xla::ffi::RemainingArgs& operands,
                                        const CopyToHost& copy_to_host);

  api::Attributes attributes_;
  std::vector<std::vector<std::byte>> copies_on_host_;
  api::Inputs inputs_;
};

std::vector<api::Block> DecodeResults(const xla::ffi::RemainingRets& results);

// XLA's error codes have the same numbers as Abseil's.
inline xla::ffi::Error AsXlaError(const absl::Status& status) {
  return {static_cast<xla::ffi::ErrorCode>(status.code()), std::string(status.message())};
}

// `platform` is XLA's name for a kind of device.
void RegisterHandler(const std::string& target, const char* platform, XLA_FFI_Handler* handler);

}  // namespace tf_csr_ops::compiled
