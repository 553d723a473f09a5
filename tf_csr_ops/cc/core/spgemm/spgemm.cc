// The parts of spgemm.h that need no device: the result's shape, and the reading of options.
#include "tf_csr_ops/cc/core/spgemm/spgemm.h"

#include "tf_csr_ops/cc/core/base/error.h"

namespace tf_csr_ops {

Shape SpgemmShape(const UncheckedCsr& a, const UncheckedCsr& b, const SpgemmOptions& options) {
  CheckSameDType(a.dtype, b.dtype);
  return ProductShape(a.shape, options.transform_a != Transform::kNone, b.shape,
                      options.transform_b != Transform::kNone);
}

Transform TransformFromFlags(bool transpose, bool adjoint, std::string_view operand) {
  if (transpose && adjoint) {
    Reject("only one of transpose_", operand, " and adjoint_", operand, " may be true");
  }
  if (adjoint) return Transform::kAdjoint;
  return transpose ? Transform::kTranspose : Transform::kNone;
}

Algorithm AlgorithmFromName(std::string_view name, std::string_view setting) {
  if (name == "auto") return Algorithm::kAuto;
  if (name == "eigen") return Algorithm::kEigen;
  if (name == "cusparse") return Algorithm::kCusparse;
  Reject(setting, " must be 'auto', 'eigen' or 'cusparse', not '", name, "'");
}

}  // namespace tf_csr_ops
