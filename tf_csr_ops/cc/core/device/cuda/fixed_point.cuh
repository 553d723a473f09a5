// A sum that many threads add to at once, and whose bits do not depend on their order.
//
// Floating-point addition rounds, so its result depends on the order of the terms. Integer addition
// is exact. So the terms are gone over twice. The first time finds the exponent of the largest one.
// The second time rounds each term to a fixed point below that exponent, and adds it as an integer.
//
// With fewer than 2^31 terms the largest keeps all its digits, and the others lose no more than
// they would by being added to it. With fewer terms, more digits are kept.
#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include "tf_csr_ops/cc/core/base/scalar.h"

namespace tf_csr_ops::cuda {

// It starts as zeros. `headroom` is the number of bits that are left free for carries: the sum must
// have fewer than 2^headroom terms. All calls on one sum must give the same.
template <typename Real>
class alignas(2 * sizeof(Real)) FixedPointSum {
 public:
  // Every term must have been shown to this before any is added.
  __device__ void RaiseScale(Real term) { atomicMax(low_half(), ExponentOf(term)); }

  __device__ void Add(Real term, int headroom) {
    // Additions leave the exponent's bits as they are, so a cached copy of them is never stale.
    const unsigned exponent = __ldg(low_half()) & kExponentMask;
    if (exponent == kNotFinite) {
      if (!isfinite(term)) atomicOr(low_half(), FlagsOf(term));
      return;
    }
    const Real scaled = scalbn(term, Shift(exponent, headroom));
    const long long whole = llrint(scaled);
    atomicAdd(words_, static_cast<Word>(whole) << kExponentBits);
    if constexpr (kWords == 2) {
      atomicAdd(words_ + 1, llrint(scalbn(scaled - whole, kDigitsPerWord - headroom)));
    }
  }

  __device__ Real Value(int headroom) const {
    const unsigned exponent = words_[0] & kExponentMask;
    if (exponent == kNotFinite) {
      // With both flags this is infinity minus infinity, which is NaN.
      return (words_[0] & kPositive ? INFINITY : 0) - (words_[0] & kNegative ? INFINITY : 0);
    }
    Real scaled = static_cast<long long>(words_[0]) >> kExponentBits;
    if constexpr (kWords == 2) {
      scaled += scalbn(double(static_cast<long long>(words_[1])), headroom - kDigitsPerWord);
    }
    return scalbn(scaled, -Shift(exponent, headroom));
  }

 private:
  using Word = unsigned long long;
  static constexpr int kWords = sizeof(Real) / sizeof(float);
  static constexpr int kDigitsPerWord = 63;  // The last bit is the sign.
  static constexpr int kFractionBits = std::numeric_limits<Real>::digits - 1;
  static constexpr int kExponentBits = 8 * sizeof(Real) - kFractionBits - 1;
  static constexpr unsigned kExponentMask = (1u << kExponentBits) - 1;
  // The exponent of infinities and NaNs. A sum that has one keeps two flags in place of its digits.
  static constexpr unsigned kNotFinite = kExponentMask;
  static constexpr unsigned kPositive = 1u << kExponentBits, kNegative = 2u << kExponentBits;

  // The exponent as it is stored, with its bias.
  __device__ static unsigned ExponentOf(Real term) {
    using Bits = std::conditional_t<sizeof(Real) == 8, uint64_t, uint32_t>;
    return BitCast<Bits>(term) >> kFractionBits & kExponentMask;
  }

  // A NaN counts as both infinities.
  __device__ static unsigned FlagsOf(Real term) {
    return (term < 0 ? 0 : kPositive) | (term > 0 ? 0 : kNegative);
  }

  // The power of two that takes a term with this exponent to the top of the first word's digits.
  __device__ static int Shift(int exponent, int headroom) {
    constexpr int kBias = kExponentMask / 2;
    return kDigitsPerWord - kExponentBits - headroom - (exponent - kBias + 1);
  }

  __device__ unsigned* low_half() { return reinterpret_cast<unsigned*>(words_); }

  // The first word has the exponent in its lowest bits, and the digits above them. For a double, a
  // second word adds up what was rounded away from the first.
  Word words_[kWords];
};

// The two parts have a scale each.
template <typename Real>
class FixedPointSum<Complex<Real>> {
 public:
  __device__ void RaiseScale(Complex<Real> term) {
    real_.RaiseScale(term.real);
    imag_.RaiseScale(term.imag);
  }

  __device__ void Add(Complex<Real> term, int headroom) {
    real_.Add(term.real, headroom);
    imag_.Add(term.imag, headroom);
  }

  __device__ Complex<Real> Value(int headroom) const {
    return {real_.Value(headroom), imag_.Value(headroom)};
  }

 private:
  FixedPointSum<Real> real_, imag_;
};

}  // namespace tf_csr_ops::cuda
