// Sums that several threads update at once, in global or shared memory.
#pragma once

#include <type_traits>

#include "tf_csr_ops/cc/core/base/scalar.h"
#include "tf_csr_ops/cc/core/base/semiring.h"

namespace tf_csr_ops::cuda {

template <typename Real>
__device__ void AtomicAdd(Real* sum, Real value) {
  atomicAdd(sum, value);
}
template <typename Real>
__device__ void AtomicAdd(Complex<Real>* sum, Complex<Real> value) {
  atomicAdd(&sum->real, value.real);
  atomicAdd(&sum->imag, value.imag);
}

// The hardware has an instruction for addition. Any other reduction is tried until no other thread
// has changed the sum in the meantime.
template <typename Semiring, typename S>
__device__ void AtomicReduce(S* sum, S term) {
  if constexpr (kIsPlusTimes<Semiring>) {
    AtomicAdd(sum, term);
  } else {
    using Bits = std::conditional_t<sizeof(S) == 8, unsigned long long, unsigned>;
    auto* stored = reinterpret_cast<Bits*>(sum);
    Bits seen = *stored, expected;
    do {
      expected = seen;
      S reduced = BitCast<S>(expected);
      Semiring::Reduce(reduced, term);
      if (BitCast<Bits>(reduced) == expected) return;  // Most terms lose, and need no atomic.
      seen = atomicCAS(stored, expected, BitCast<Bits>(reduced));
    } while (seen != expected);
  }
}

}  // namespace tf_csr_ops::cuda
