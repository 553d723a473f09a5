// The GPU's products never wait for the host, so they cannot reject a bad index. They put *poison*
// in the sums that it touches instead: a NaN with all bits set, which must reach the result.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "tf_csr_ops/cc/core/base/scalar.h"
#include "tf_csr_ops/cc/core/base/semiring.h"

namespace tf_csr_ops::cuda {

// S is a sum, or a pack of sums.
template <typename S>
__device__ S Poison() {
  S value;
  memset(&value, 0xff, sizeof(value));
  return value;
}

// The arithmetic of `Semiring`, except that poison in a sum, in a term or in the sparse operand's
// value gives poison. A minimum, for one, need not keep a NaN by itself.
template <typename Semiring>
struct CheckingForPoison {
  template <typename S>
  __device__ static S Identity() {
    return Semiring::template Identity<S>();
  }

  template <typename S>
  __device__ static S Combine(S a, S b) {
    return IsPoison(a) ? a : Semiring::Combine(a, b);
  }

  template <typename S>
  __device__ static void Reduce(S& sum, S term) {
    if (IsPoison(term)) sum = term;
    if (!IsPoison(sum)) Semiring::Reduce(sum, term);
  }

 private:
  template <typename S>
  __device__ static bool IsPoison(S value) {
    return BitCast<std::conditional_t<sizeof(S) == 8, int64_t, int32_t>>(value) == -1;
  }
};

// The semiring to use wherever an operand may be poison. Ordinary arithmetic needs no check,
// because each of its operations gives NaN for NaN.
template <typename Semiring>
using KeepingPoison =
    std::conditional_t<kIsPlusTimes<Semiring>, Semiring, CheckingForPoison<Semiring>>;

}  // namespace tf_csr_ops::cuda
