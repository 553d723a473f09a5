// Waiting for another thread without going to sleep.
#pragma once

#include <chrono>

namespace tf_csr_ops::cpu {

// Polls a condition for a short time, and returns whether it came true. This pays when that mostly
// happens sooner than a sleeping thread could be woken.
template <typename Condition>
bool SpinUntil(Condition holds) {
  // A longer spin avoids more wake-ups, but takes the core from other ops for longer. On
  // sixteen Xeon cores, products with 100 and with 500 differed by under 2%.
  constexpr std::chrono::microseconds kMaxSpin{200};
  if (holds()) return true;
  const auto deadline = std::chrono::steady_clock::now() + kMaxSpin;
  while (std::chrono::steady_clock::now() < deadline) {
    if (holds()) return true;
#ifdef __x86_64__
    __builtin_ia32_pause();  // It leaves more of the core to another hardware thread.
#endif
  }
  return false;
}

}  // namespace tf_csr_ops::cpu
