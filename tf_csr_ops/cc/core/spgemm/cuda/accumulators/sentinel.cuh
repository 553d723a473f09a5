// Lets a sum show whether any term has reached it, so that an array of sums needs no flags.
//
// The result stores an entry even if its terms reduce to the identity, so the identity will not do.
// A sum starts instead as a sentinel: a value that acts as the identity, but has bits that no
// reduction of terms can give. Both versions of Sentinel offer the same members.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tf_csr_ops/cc/core/base/scalar.h"
#include "tf_csr_ops/cc/core/base/semiring.h"

namespace tf_csr_ops::cuda {

// In general the sentinel is a signalling NaN, since arithmetic gives only quiet ones. PlusTimes
// has a faster version, below.
template <typename Semiring, typename S>
class Sentinel {
 public:
  static_assert(!kIsComplex<S>, "Only PlusTimes is defined on complex numbers.");

  __device__ static S Value() { return BitCast<S>(kBits); }

  __device__ static bool IsTouched(S sum) { return BitCast<Bits>(sum) != kBits; }

  // Every term goes through this before it is reduced. Combine may have passed on an operand that
  // has the sentinel's bits, and this replaces it by another NaN.
  __device__ static S Disambiguated(S term) {
    return IsTouched(term) ? term : BitCast<S>(~Bits{0});
  }

  // The semiring's reduction, extended so that the sentinel is its identity.
  struct Reduction {
    template <typename>
    __device__ static S Identity() {
      return Value();
    }

    __device__ static void Reduce(S& sum, S term) {
      if (!IsTouched(sum)) {
        sum = term;
      } else if (IsTouched(term)) {
        Semiring::Reduce(sum, term);
      }
    }
  };

 private:
  using Bits = std::conditional_t<sizeof(S) == 8, uint64_t, uint32_t>;
  static constexpr Bits kBits = sizeof(S) == 8 ? Bits(0x7ff0000000000001) : Bits(0x7f800001);
};

// In ordinary arithmetic the sentinel is negative zero. That is an identity of addition as it
// stands, so the hardware's atomic addition can be used. A sum stays negative zero only if another
// negative zero is added to it, and Disambiguated turns those positive. A complex sum has the
// sentinel in its real part.
template <typename S>
class Sentinel<PlusTimes, S> {
 public:
  __device__ static S Value() {
    if constexpr (kIsComplex<S>) {
      return {-0.0f, 0};
    } else {
      return -S{0};
    }
  }

  __device__ static bool IsTouched(float sum) { return __float_as_uint(sum) != 1u << 31; }
  __device__ static bool IsTouched(double sum) { return BitCast<uint64_t>(sum) != 1ull << 63; }
  template <typename Real>
  __device__ static bool IsTouched(Complex<Real> sum) {
    return IsTouched(sum.real);
  }

  // These intrinsics are never fused with the multiplication that made the term. A fused one could
  // still underflow to negative zero.
  __device__ static float Disambiguated(float term) { return __fadd_rn(term, 0); }
  __device__ static double Disambiguated(double term) { return __dadd_rn(term, 0); }
  template <typename Real>
  __device__ static Complex<Real> Disambiguated(Complex<Real> term) {
    return {Disambiguated(term.real), term.imag};
  }

  struct Reduction : PlusTimes {
    template <typename>
    __device__ static S Identity() {
      return Value();
    }
  };
};

}  // namespace tf_csr_ops::cuda
