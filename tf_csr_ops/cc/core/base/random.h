// Random numbers that need no state, so that any thread on either device can work out any of them.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/host_device.h"

namespace tf_csr_ops {

// The generator SplitMix64, whose n-th number needs none before it.
class RandomSequence {
 public:
  // `seed` has two numbers. It is in the device's memory, so a kernel makes this, not the host.
  TF_CSR_HOST_DEVICE explicit RandomSequence(const int64_t* seed)
      : start_(Mix(Mix(seed[0] + kStep) + seed[1])) {}
  // The sequence of another one's start().
  TF_CSR_HOST_DEVICE explicit RandomSequence(uint64_t start) : start_(start) {}

  TF_CSR_HOST_DEVICE uint64_t start() const { return start_; }
  TF_CSR_HOST_DEVICE uint64_t operator[](uint64_t n) const { return Mix(start_ + (n + 1) * kStep); }

 private:
  static constexpr uint64_t kStep = 0x9e3779b97f4a7c15;

  TF_CSR_HOST_DEVICE static uint64_t Mix(uint64_t x) {
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
  }

  uint64_t start_;
};

}  // namespace tf_csr_ops
