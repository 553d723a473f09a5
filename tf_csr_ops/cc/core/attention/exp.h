// The exponential of a softmax, whose argument is a score minus the largest score.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "tf_csr_ops/cc/core/base/host_device.h"
#include "tf_csr_ops/cc/core/base/scalar.h"

namespace tf_csr_ops {

// The largest score of no entries. With -inf instead, a score of -inf would have NaN as its
// difference from the largest, and not a weight of zero.
template <typename S>
inline constexpr S kLowestScore = std::numeric_limits<S>::lowest();

// The Taylor series of exp(r) from the term of degree kFrom to that of kTo, divided by the first.
template <int kFrom, int kTo, typename S>
S ExpSeries(S r) {
  if constexpr (kFrom == kTo) {
    return 1;
  } else {
    return 1 + r * (S{1} / (kFrom + 1)) * ExpSeries<kFrom + 1, kTo>(r);
  }
}

// exp(x) to about two units in the last place, for an x that is at most zero or is NaN. A result
// near the subnormal numbers becomes zero.
//
// The CPU cannot use std::exp, since a loop that calls it is not vectorised. It writes x as
// n ln 2 + r with a whole n and a small r, so that exp(x) is 2^n times a short series in r.
template <typename S>
TF_CSR_HOST_DEVICE S ExpOfNonPositive(S x) {
#ifdef __CUDA_ARCH__
  return exp(x);
#else
  constexpr bool kIsFloat = std::is_same_v<S, float>;
  using Bits = std::conditional_t<kIsFloat, uint32_t, uint64_t>;
  constexpr int kMantissaBits = std::numeric_limits<S>::digits - 1, kDegree = kIsFloat ? 7 : 13;
  constexpr S kLeast = kIsFloat ? -87 : -708;
  // Adding this rounds a small number to a whole one, and leaves that in the lowest bits.
  constexpr S kRounder = Bits{3} << (kMantissaBits - 1);
  // ln 2 in two parts. The first has so few bits that its product with n is exact.
  constexpr S kLn2High = 0x1.62ep-1, kLn2Low = 0x1.0bfbe8e7bcd5ep-15;

  const S shifted = x * S{M_LOG2E} + kRounder, n = shifted - kRounder;
  const S r = x - n * kLn2High - n * kLn2Low;
  const S power = BitCast<S>((BitCast<Bits>(shifted) << kMantissaBits) + BitCast<Bits>(S{1}));
  const Bits keep = x < kLeast ? 0 : ~Bits{0};
  return BitCast<S>(BitCast<Bits>(power * ExpSeries<0, kDegree>(r)) & keep);
#endif
}

// What the weights are multiplied by to sum to one. If they are all zero, they stay so.
template <typename S>
TF_CSR_HOST_DEVICE S InverseTotal(S total) {
  return total == 0 ? 0 : 1 / total;
}

}  // namespace tf_csr_ops
