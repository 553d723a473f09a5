// The op of select/select.h, and the inputs that every selecting op has.
#pragma once

#include <cstdint>
#include <optional>

#include "tf_csr_ops/cc/core/api/outputs.h"
#include "tf_csr_ops/cc/core/format/format.h"
#include "tf_csr_ops/cc/core/select/select.h"

namespace tf_csr_ops::api {

// Appends the inputs and the attribute that ReadSelection reads.
inline Signature WithSelection(Signature signature) {
  return signature.RealDTypes()
      .Flag("use_threshold", /*default_value=*/std::nullopt)
      .ConstantInput("top_k", ElementType::kInt64)
      .ConstantInput("threshold", ElementType::kFloat64);
}

inline Selection ReadSelection(const Inputs& in) {
  const auto top_k = in.Scalar<int64_t>("top_k");
  const auto threshold = in.Scalar<double>("threshold");
  return {top_k, in.Flag("use_threshold") ? std::optional(threshold) : std::nullopt};
}

struct SelectOp {
  static Signature Declare() {
    return WithSelection(Signature("TfCsrSelect").Matrix("m", "the matrix")).GivesMatrix();
  }

  const Inputs& in;
  UncheckedCsr m = in.Matrix("m");
  Selection selection = ReadSelection(in);

  OutputShapes Check() const { return MatrixShapes(m.shape); }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    out.AdoptMatrix(Select(device, Canonical(device, m), selection));
  }
};

}  // namespace tf_csr_ops::api
