// How the core fails. Each binding catches Error once and maps it to its own kind of error.
#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

namespace tf_csr_ops {

enum class ErrorCode { kInvalidArgument, kResourceExhausted, kUnavailable, kCancelled, kInternal };

class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  ErrorCode code() const { return code_; }

 private:
  ErrorCode code_;
};

template <typename... Parts>
std::string Concat(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

template <typename... Parts>
[[noreturn]] void Fail(ErrorCode code, const Parts&... parts) {
  throw Error(code, Concat(parts...));
}

// For input that the caller must correct.
template <typename... Parts>
[[noreturn]] void Reject(const Parts&... parts) {
  Fail(ErrorCode::kInvalidArgument, parts...);
}

}  // namespace tf_csr_ops
