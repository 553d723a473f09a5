#pragma once

#include <chrono>

namespace tf_csr_ops::cpu {

// A short wait for what mostly happens sooner than a sleeping thread could be woken. Returns
// whether it did.
template <typename Condition>
bool SpinUntil(Condition holds) {
  constexpr std::chrono::microseconds kMaxSpin{100};
  if (holds()) return true;
  const auto deadline = std::chrono::steady_clock::now() + kMaxSpin;
  while (std::chrono::steady_clock::now() < deadline) {
    if (holds()) return true;
  }
  return false;
}

}  // namespace tf_csr_ops::cpu
