// The ops of select/select.h, and what all selecting ops share.
#pragma once

#include <cstdint>
#include <optional>

#include "tf_csr_ops/cc/core/api/outputs.h"
#include "tf_csr_ops/cc/core/format/format.h"
#include "tf_csr_ops/cc/core/select/select.h"
#include "tf_csr_ops/cc/core/structure/structure.h"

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

// Selects among those entries of a product that `exclude` does not store. form(selection) gives the
// selected product, which has this shape. Each of its rows is given room for its excluded entries,
// so that the kernels need not know of them, and the few candidates are then selected from again.
template <typename Device, typename Form>
CanonicalCsr SelectExcept(const Device& device, const Shape& shape, const ValidatedCsr& exclude,
                          const Selection& selection, Form form) {
  if (exclude.matrix.nnz == 0) return form(selection);
  const CanonicalCsr excluded =
      RepeatCanonical(device, Canonical(device, exclude), shape.batch_dims());
  const CanonicalCsr candidates = Exclude(device, form(selection.WithRoomFor(excluded)), excluded);
  return Select(device, candidates, selection);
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

// The selected elements of the dense product x y^T, without the positions of a pattern.
struct SelectedDenseMatMulOp {
  static Signature Declare() {
    return WithSelection(Signature("TfCsrSelectedDenseMatMul")
                             .Input("x")
                             .Input("y")
                             .Pattern("exclude", "exclude"))
        .GivesMatrix();
  }

  const Inputs& in;
  DenseInput x = AsDenseMatrices(in.Tensor("x")), y = AsDenseMatrices(in.Tensor("y"));
  UncheckedCsr exclude = in.Matrix("exclude");
  Selection selection = ReadSelection(in);
  Shape shape = ProductShape(x.shape, false, y.shape, true);

  OutputShapes Check() const {
    CheckExclusion(shape, exclude.shape);
    return MatrixShapes(shape);
  }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    const ValidatedCsr valid = Validate(device, {exclude})[0];
    out.AdoptMatrix(SelectExcept(device, shape, valid, selection, [&](const Selection& wider) {
      return SelectedDenseProduct(device, in.dtype(), x, y, wider);
    }));
  }
};

}  // namespace tf_csr_ops::api
