// The attribute by which a product names its arithmetic.
#pragma once

#include <string>

#include "tf_csr_ops/cc/core/api/inputs.h"
#include "tf_csr_ops/cc/core/base/semiring.h"

namespace tf_csr_ops::api {

inline Signature WithSemiring(Signature signature) {
  return signature.Choice("semiring", {"plus_times", "max_times", "min_plus"});
}

// Rejects a semiring that is not compiled for the call's dtype.
inline SemiringName ReadSemiring(const Inputs& in) {
  const auto& name = in.Attribute<std::string>("semiring");
  if (name == "plus_times") return SemiringName::kPlusTimes;
  if (in.dtype() != DType::kFloat32 && in.dtype() != DType::kFloat64) {
    Reject("the semiring '", name, "' needs float32 or float64, not ", NameOf(in.dtype()));
  }
  return name == "max_times" ? SemiringName::kMaxTimes : SemiringName::kMinPlus;
}

}  // namespace tf_csr_ops::api
