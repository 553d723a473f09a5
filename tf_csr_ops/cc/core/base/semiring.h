// The arithmetic of a product. Entry (i, j) of A B is made in two steps:
//
//   term = Combine(A[i, k], B[k, j])   for each k at which the sparse operands store an entry
//   sum  = the terms, reduced into one, starting from Identity
//
// The product kernels take these from a template parameter named Semiring. Whatever the reduction
// is, its running result is called a sum.
#pragma once

#include <type_traits>

#include "tf_csr_ops/cc/core/base/host_device.h"

namespace tf_csr_ops {

// Ordinary arithmetic, (+, x). Every semiring has these members, for each S that is a Sum<T>.
struct PlusTimes {
  // The reduction of no terms. Reducing it into a sum leaves that sum as it is, apart from the sign
  // of a zero.
  template <typename S>
  TF_CSR_HOST_DEVICE static S Identity() {
    return S{};
  }

  // It must be commutative, because a masked product may swap the roles of its operands.
  template <typename S>
  TF_CSR_HOST_DEVICE static S Combine(S a, S b) {
    return a * b;
  }

  // It must be associative and commutative up to rounding, because kernels split a sum into parts.
  template <typename S>
  TF_CSR_HOST_DEVICE static void Reduce(S& sum, S term) {
    sum += term;
  }
};

// Guards a fast path that relies on ordinary arithmetic, where zero is the identity, is made of
// zero bytes, and gives zero in a product. Examples are clearing sums with memset, padding an
// operand with zeros, a fused multiply-add, the GPU's atomic addition, and a vendor's library.
template <typename Semiring>
inline constexpr bool kIsPlusTimes = std::is_same_v<Semiring, PlusTimes>;

// How a caller names a semiring.
enum class SemiringName { kPlusTimes };

// Calls `visit` with a value of the type that the name stands for. T is the type of the operands'
// values, so that a semiring is compiled only for the types on which it is defined. Kernels may
// assume that only PlusTimes is defined on complex numbers.
template <typename T, typename Visit>
decltype(auto) VisitSemiring(SemiringName, Visit&& visit) {
  return visit(PlusTimes{});
}

}  // namespace tf_csr_ops
