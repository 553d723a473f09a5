// The arithmetic of a product. Entry (i, j) of A B is made in two steps:
//
//   term = Combine(A[i, k], B[k, j])   for each k at which the sparse operands store an entry
//   sum  = the terms, reduced into one, starting from Identity
//
// The product kernels take these from a template parameter named Semiring. Whatever the reduction
// is, its running result is called a sum.
#pragma once

#include <cmath>
#include <type_traits>

#include "tf_csr_ops/cc/core/base/error.h"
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
  // It must give NaN if either argument is NaN, which is how a GPU reports a bad index.
  template <typename S>
  TF_CSR_HOST_DEVICE static void Reduce(S& sum, S term) {
    ReduceNumber(sum, term);
  }

  // Reduce, except that it may drop a term that is NaN, if that makes it faster.
  template <typename S>
  TF_CSR_HOST_DEVICE static void ReduceNumber(S& sum, S term) {
    sum += term;
  }
};

// The largest product, as in a graph network's max aggregation. The smallest product is the negated
// result of a negated operand, so it needs no kernels of its own.
struct MaxTimes {
  template <typename S>
  TF_CSR_HOST_DEVICE static S Identity() {
    return S(-INFINITY);
  }

  template <typename S>
  TF_CSR_HOST_DEVICE static S Combine(S a, S b) {
    return a * b;
  }

  template <typename S>
  TF_CSR_HOST_DEVICE static void Reduce(S& sum, S term) {
#if __CUDA_ARCH__ >= 800
    if constexpr (std::is_same_v<S, float>) {
      asm("max.NaN.f32 %0, %0, %1;" : "+f"(sum) : "f"(term));  // One instruction instead of four.
      return;
    }
#endif
    S larger = sum;
    ReduceNumber(larger, term);
    sum = term != term ? term : larger;
  }

  template <typename S>
  TF_CSR_HOST_DEVICE static void ReduceNumber(S& sum, S term) {
    sum = term > sum ? term : sum;  // One instruction, which keeps a NaN in `sum`.
  }
};

// The smallest sum, as in shortest paths. The largest sum is this one with all signs reversed.
struct MinPlus {
  template <typename S>
  TF_CSR_HOST_DEVICE static S Identity() {
    return S(INFINITY);
  }

  template <typename S>
  TF_CSR_HOST_DEVICE static S Combine(S a, S b) {
    return a + b;
  }

  template <typename S>
  TF_CSR_HOST_DEVICE static void Reduce(S& sum, S term) {
#if __CUDA_ARCH__ >= 800
    if constexpr (std::is_same_v<S, float>) {
      asm("min.NaN.f32 %0, %0, %1;" : "+f"(sum) : "f"(term));  // One instruction instead of four.
      return;
    }
#endif
    S smaller = sum;
    ReduceNumber(smaller, term);
    sum = term != term ? term : smaller;
  }

  template <typename S>
  TF_CSR_HOST_DEVICE static void ReduceNumber(S& sum, S term) {
    sum = term < sum ? term : sum;
  }
};

// Guards a fast path that relies on ordinary arithmetic, where zero is the identity, is made of
// zero bytes, and gives zero in a product. Examples are clearing sums with memset, padding an
// operand with zeros, a fused multiply-add, the GPU's atomic addition, and a vendor's library.
template <typename Semiring>
inline constexpr bool kIsPlusTimes = std::is_same_v<Semiring, PlusTimes>;

// Whether an SpMM gives zeros for an empty row, although the identity is not zero. A node without
// neighbours would otherwise bring infinities into a network.
template <typename Semiring>
inline constexpr bool kZeroesEmptyRows = std::is_same_v<Semiring, MaxTimes>;

// How a caller names a semiring.
enum class SemiringName { kPlusTimes, kMaxTimes, kMinPlus };

// Calls `visit` with a value of the type that the name stands for. T is the type of the operands'
// values. Only PlusTimes is compiled for all types, since each further pair adds to the time of an
// install. Complex numbers have no order, and 16-bit values lose nothing by going through float32.
template <typename T, typename Visit>
decltype(auto) VisitSemiring(SemiringName name, Visit&& visit) {
  if constexpr (std::is_floating_point_v<T>) {
    if (name == SemiringName::kMaxTimes) return visit(MaxTimes{});
    if (name == SemiringName::kMinPlus) return visit(MinPlus{});
  }
  if (name != SemiringName::kPlusTimes) Reject("a max or min product needs float32 or float64");
  return visit(PlusTimes{});
}

}  // namespace tf_csr_ops
