// The ops of masked/masked.h.
#pragma once

#include <optional>

#include "tf_csr_ops/cc/core/api/outputs.h"
#include "tf_csr_ops/cc/core/api/semiring_attribute.h"
#include "tf_csr_ops/cc/core/format/format.h"
#include "tf_csr_ops/cc/core/masked/masked.h"

namespace tf_csr_ops::api {

inline MaskedOptions ReadMaskedOptions(const Inputs& in,
                                       SemiringName semiring = SemiringName::kPlusTimes) {
  return {in.Flag("transpose_a"), in.Flag("transpose_b"), in.settings().deterministic, semiring};
}

struct MaskedMatMulOp {
  static Signature Declare() {
    return WithSemiring(Signature("TfCsrMaskedMatMul").Flag("transpose_a").Flag("transpose_b"))
        .Matrix("a")
        .Matrix("b")
        .Pattern("mask", "the mask")
        .GivesValuesOn("mask");
  }

  const Inputs& in;
  MaskedOptions options = ReadMaskedOptions(in, ReadSemiring(in));
  UncheckedCsr a = in.Matrix("a"), b = in.Matrix("b"), mask = in.Matrix("mask");

  OutputShapes Check() const {
    CheckMaskedProduct(a.shape, b.shape, mask.shape, options);
    return {Dims{mask.nnz}};
  }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    const auto [valid_a, valid_b, valid_mask] = ValidateTogether(device, a, b, mask);
    const CanonicalCsr canonical_mask = RequireCanonical(valid_mask);
    MaskedProduct(device, Canonical(device, valid_a), Canonical(device, valid_b), canonical_mask,
                  options, out.Allocate("values"));
  }
};

// The gradients of a product by the values of both operands. `grad` is the incoming gradient.
struct MatMulGradientsOp {
  static Signature Declare() {
    return Signature("TfCsrMatMulGradients")
        .Flag("transpose_a")
        .Flag("transpose_b")
        .Matrix("a")
        .Matrix("b")
        .Matrix("grad", "the gradient")
        .GivesValuesOn("a", "by_a")
        .GivesValuesOn("b", "by_b");
  }

  const Inputs& in;
  MaskedOptions options = ReadMaskedOptions(in);
  UncheckedCsr a = in.Matrix("a"), b = in.Matrix("b"), grad = in.Matrix("grad");

  OutputShapes Check() const {
    CheckMaskedProduct(a.shape, b.shape, grad.shape, options);
    return {Dims{a.nnz}, Dims{b.nnz}};
  }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    const auto [valid_a, valid_b, valid_grad] = ValidateTogether(device, a, b, grad);
    const CanonicalCsr canonical_a = RequireCanonical(valid_a),
                       canonical_b = RequireCanonical(valid_b);
    ProductGradients(device, canonical_a, canonical_b, Canonical(device, valid_grad), options,
                     out.AllocateIfUsed("by_a"), out.AllocateIfUsed("by_b"));
  }
};

struct MixedMaskedMatMulOp {
  static Signature Declare() {
    return Signature("TfCsrMixedMaskedMatMul")
        .Flag("sparse_is_a", /*default_value=*/std::nullopt)
        .Flag("transpose_a")
        .Flag("transpose_b")
        .Matrix("m", "the sparse operand")
        .Input("dense")
        .Pattern("mask", "the mask")
        .GivesValuesOn("mask");
  }

  const Inputs& in;
  bool sparse_is_a = in.Flag("sparse_is_a");
  MaskedOptions options = ReadMaskedOptions(in);
  UncheckedCsr sparse = in.Matrix("m"), mask = in.Matrix("mask");
  DenseInput dense = AsDenseMatrices(in.Tensor("dense"));

  OutputShapes Check() const {
    CheckMaskedProduct(sparse_is_a ? sparse.shape : dense.shape,
                       sparse_is_a ? dense.shape : sparse.shape, mask.shape, options);
    return {Dims{mask.nnz}};
  }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    const auto [valid_sparse, valid_mask] = ValidateTogether(device, sparse, mask);
    MixedMaskedProduct(device, valid_sparse.matrix, dense, sparse_is_a, valid_mask.matrix, options,
                       out.Allocate("values"));
  }
};

}  // namespace tf_csr_ops::api
