// A semiring's arithmetic on each element of an AVX2 vector. The vectors are passed as Words, so
// that they can be shuffled, and hold elements of the real type S.
//
// A semiring is scalar, so these are loops, which the compiler turns into vector instructions.
#pragma once

#include "tf_csr_ops/cc/core/device/cpu/avx2.h"

namespace tf_csr_ops::cpu {

template <typename S>
struct VectorOf {
  static constexpr int kCount = sizeof(avx2::Words) / sizeof(S);
  typedef S Vector __attribute__((vector_size(sizeof(avx2::Words))));
};

template <typename Semiring, typename S>
TF_CSR_AVX2 inline avx2::Words IdentityLanes() {
  S sums[VectorOf<S>::kCount];
  for (S& sum : sums) sum = Semiring::template Identity<S>();
  return avx2::Load(sums);
}

// The terms that `scale` makes with each of the values.
template <typename Semiring, typename S>
TF_CSR_AVX2 inline avx2::Words CombineLanes(S scale, avx2::Words values) {
  using Vector = typename VectorOf<S>::Vector;
  Vector terms;
#pragma GCC unroll 1  // Left as a loop, it is vectorised.
  for (int i = 0; i < VectorOf<S>::kCount; ++i) {
    terms[i] = Semiring::Combine(scale, Vector(values)[i]);
  }
  return avx2::Words(terms);
}

// The sums after each has taken in the term beside it.
template <typename Semiring, typename S>
TF_CSR_AVX2 inline avx2::Words ReduceLanes(avx2::Words sums, avx2::Words terms) {
  using Vector = typename VectorOf<S>::Vector;
  Vector updated;
#pragma GCC unroll 1  // Left as a loop, it is vectorised.
  for (int i = 0; i < VectorOf<S>::kCount; ++i) {
    S sum = Vector(sums)[i];
    Semiring::Reduce(sum, Vector(terms)[i]);
    updated[i] = sum;
  }
  return avx2::Words(updated);
}

}  // namespace tf_csr_ops::cpu
