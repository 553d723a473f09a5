// Dropout that stores nothing. Whether a share is dropped is a function of the seed and the share's
// index, so each pass of the gradient can work it out again, in any order and on either device.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/attention/attention.h"
#include "tf_csr_ops/cc/core/base/random.h"

namespace tf_csr_ops {

template <typename S>
class Dropout {
 public:
  explicit Dropout(DropoutOptions options)
      : seed_(options.seed),
        least_kept_(static_cast<uint64_t>(options.rate * 0x1p64)),
        factor_(1 / (1 - options.rate)) {}

  TF_CSR_HOST_DEVICE bool is_on() const { return least_kept_ > 0; }

  // Where the generator starts. Only the device can read the seed, so a kernel asks for this once.
  TF_CSR_HOST_DEVICE uint64_t Start() const { return RandomSequence(seed_).start(); }

  TF_CSR_HOST_DEVICE S Factor(uint64_t start, uint64_t index) const {
    return factor_ * S(RandomSequence(start)[index] >= least_kept_);
  }

 private:
  const int64_t* seed_;
  uint64_t least_kept_;
  S factor_;
};

template <typename T, typename Device>
void DropoutFactorsAs(const Device& device, const Dropout<T> dropout, int64_t count, T* factors) {
  ForEach(device, count,
          [=] TF_CSR_DEVICE(int64_t i) { factors[i] = dropout.Factor(dropout.Start(), i); });
}

template <typename Device>
void DropoutFactors(const Device& device, DType dtype, DropoutOptions dropout, int64_t count,
                    void* factors) {
  VisitFloatOrDouble(dtype, [&](auto zero) {
    using T = decltype(zero);
    DropoutFactorsAs(device, Dropout<T>(dropout), count, static_cast<T*>(factors));
  });
}

}  // namespace tf_csr_ops
