// A semiring's arithmetic on each element of an AVX2 vector. The vectors are passed as Words, so
// that they can be shuffled, and hold elements of the real type S.
//
// A semiring is scalar, so it is applied in a loop, which the compiler can vectorise. Ordinary
// arithmetic uses the vector operators instead, so that its speed does not depend on that.
#pragma once

#include "tf_csr_ops/cc/core/base/semiring.h"
#include "tf_csr_ops/cc/core/device/cpu/avx2.h"

namespace tf_csr_ops::cpu {

template <typename S>
struct VectorOf {
  static constexpr int kCount = sizeof(avx2::Words) / sizeof(S);
  typedef S Type __attribute__((vector_size(sizeof(avx2::Words))));
};

template <typename Semiring, typename S>
TF_CSR_AVX2 inline avx2::Words IdentityLanes() {
  S sums[VectorOf<S>::kCount];
  for (S& sum : sums) sum = Semiring::template Identity<S>();
  return avx2::Load(sums);
}

// The terms that `scale` makes with each of the values.
template <typename Semiring, typename S>
TF_CSR_AVX2 inline avx2::Words CombineLanes(S scale, avx2::Words value_words) {
  using Vector = typename VectorOf<S>::Type;
  Vector values = Vector(value_words), terms;
  if constexpr (kIsPlusTimes<Semiring>) {
    terms = scale * values;
  } else {
#pragma GCC unroll 1  // Left as a loop, it is vectorised.
    for (int i = 0; i < VectorOf<S>::kCount; ++i) terms[i] = Semiring::Combine(scale, values[i]);
  }
  return avx2::Words(terms);
}

// The sums after each has taken in the term beside it.
template <typename Semiring, typename S>
TF_CSR_AVX2 inline avx2::Words ReduceLanes(avx2::Words sum_words, avx2::Words term_words) {
  using Vector = typename VectorOf<S>::Type;
  Vector sums = Vector(sum_words), terms = Vector(term_words), updated;
  if constexpr (kIsPlusTimes<Semiring>) {
    updated = sums + terms;
  } else {
#pragma GCC unroll 1  // Left as a loop, it is vectorised.
    for (int i = 0; i < VectorOf<S>::kCount; ++i) {
      S sum = sums[i];
      Semiring::Reduce(sum, terms[i]);
      updated[i] = sum;
    }
  }
  return avx2::Words(updated);
}

}  // namespace tf_csr_ops::cpu
