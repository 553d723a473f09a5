// Assertions of what the code relies on, as opposed to checks of a caller's input.
#pragma once

#include <cstdio>
#include <cstdlib>

#include "tf_csr_ops/cc/core/base/host_device.h"

namespace tf_csr_ops {

// The sanitizer build defines the macro. Other builds compile the assertions but never run them.
#ifdef TF_CSR_OPS_ASSERT_INVARIANTS
inline constexpr bool kAssertsInvariants = true;
#else
inline constexpr bool kAssertsInvariants = false;
#endif

TF_CSR_HOST_DEVICE inline void StopAtBrokenInvariant(const char* file, int line, const char* text) {
#ifdef __CUDA_ARCH__
  printf("%s:%d: broken invariant: %s\n", file, line, text);
  __trap();
#else
  std::fprintf(stderr, "%s:%d: broken invariant: %s\n", file, line, text);
  std::abort();
#endif
}

}  // namespace tf_csr_ops

// Works on the host and in GPU kernels. No input may make the condition false: use Reject for that.
#define TF_CSR_ASSERT(...)                                                   \
  do {                                                                       \
    if (::tf_csr_ops::kAssertsInvariants && !(__VA_ARGS__)) {                \
      ::tf_csr_ops::StopAtBrokenInvariant(__FILE__, __LINE__, #__VA_ARGS__); \
    }                                                                        \
  } while (false)
