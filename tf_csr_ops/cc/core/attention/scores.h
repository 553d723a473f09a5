// The kinds of score. The kernels take one as a functor, and are otherwise the same for all.
//
// A score is a function of an entry's bias and its *match*. The match is the dot product of the
// query and the key if kIsDot, and otherwise their sum.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tf_csr_ops/cc/core/attention/attention.h"
#include "tf_csr_ops/cc/core/base/host_device.h"

namespace tf_csr_ops {

// A product that is never fused with an addition that follows. Every pass must form a score to the
// same bits, because the last bit of a large score can make a large difference to its exponential.
template <typename S>
TF_CSR_HOST_DEVICE S RoundedProduct(S a, S b) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(S) == sizeof(float)) {
    return __fmul_rn(a, b);
  } else {
    return __dmul_rn(a, b);
  }
#else
  return a * b;  // The build forbids fusing.
#endif
}

// `condition ? a : b` for a condition that cannot be predicted. GCC would make that a branch, which
// also keeps the loop around it from being vectorised.
template <typename S>
TF_CSR_HOST_DEVICE S WithoutBranch(bool condition, S a, S b) {
  using Bits = std::conditional_t<sizeof(S) == 4, uint32_t, uint64_t>;
  const Bits of_a = -Bits{condition};
  return BitCast<S>((BitCast<Bits>(a) & of_a) | (BitCast<Bits>(b) & ~of_a));
}

template <typename S>
struct DotScore {
  static constexpr bool kIsDot = true;

  TF_CSR_HOST_DEVICE S operator()(S match, S bias) const {
    return RoundedProduct(scale, match) + bias;
  }
  // The score's two derivatives.
  TF_CSR_HOST_DEVICE S ByMatch(S, S) const { return scale; }
  TF_CSR_HOST_DEVICE S ByBias(S, S) const { return 1; }

  S scale;
};

template <typename S>
struct AdditiveScore {
  static constexpr bool kIsDot = false;

  TF_CSR_HOST_DEVICE S operator()(S match, S bias) const {
    return RoundedProduct(ByMatch(match, bias), match + bias);
  }
  TF_CSR_HOST_DEVICE S ByMatch(S match, S bias) const {
    return WithoutBranch<S>(match + bias > 0, 1, negative_slope);
  }
  TF_CSR_HOST_DEVICE S ByBias(S match, S bias) const { return ByMatch(match, bias); }

  S negative_slope;
};

// Calls visit(zero, score), with a value of the operands' type and the functor.
template <typename Visit>
void VisitScore(DType dtype, const AttentionOperands& operands, Visit visit) {
  VisitRealDType(dtype, [&](auto zero) {
    using S = Sum<decltype(zero)>;
    const S parameter = operands.parameter;
    if (operands.score == ScoreName::kDot) return visit(zero, DotScore<S>{parameter});
    visit(zero, AdditiveScore<S>{parameter});
  });
}

}  // namespace tf_csr_ops
