// How a term is recognised as a winner: it is formed again, and compared with the known result.
#pragma once

#include <type_traits>

#include "tf_csr_ops/cc/core/base/error.h"
#include "tf_csr_ops/cc/core/base/host_device.h"
#include "tf_csr_ops/cc/core/base/scalar.h"
#include "tf_csr_ops/cc/core/base/semiring.h"

namespace tf_csr_ops {

// One multiplication or addition rounds alike in every kernel, so the comparison can be exact. If
// any term is NaN, so is the result, and no other term equals it.
template <typename T>
TF_CSR_HOST_DEVICE bool IsWinner(T term, T result) {
  return (term == result) | (term != term);  // Without a branch, so that a loop can be vectorised.
}

// The gradient by one value of a winning term, from that by the term and from its `other` value.
template <typename Semiring, typename T>
TF_CSR_HOST_DEVICE T GradientByFactor(T by_term, T other) {
  return std::is_same_v<Semiring, MinPlus> ? by_term : by_term * other;
}

// Calls visit(zero, semiring), with values of the two types. A sum has no winner, and is rejected.
template <typename Visit>
void VisitOrderedSemiring(DType dtype, SemiringName name, Visit visit) {
  VisitFloatOrDouble(dtype, [&](auto zero) {
    VisitSemiring<decltype(zero)>(name, [&](auto semiring) {
      if constexpr (kIsPlusTimes<decltype(semiring)>) {
        Reject("only a max or min product has winning terms");
      } else {
        visit(zero, semiring);
      }
    });
  });
}

}  // namespace tf_csr_ops
