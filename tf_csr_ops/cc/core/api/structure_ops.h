// The ops of structure/structure.h.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "tf_csr_ops/cc/core/api/outputs.h"
#include "tf_csr_ops/cc/core/format/format.h"
#include "tf_csr_ops/cc/core/structure/structure.h"

namespace tf_csr_ops::api {

struct AddOp {
  static Signature Declare() { return Signature("TfCsrAdd").Matrix("a").Matrix("b").GivesMatrix(); }

  const Inputs& in;
  UncheckedCsr a = in.Matrix("a"), b = in.Matrix("b");

  OutputShapes Check() const { return MatrixShapes(ElementwiseShape(a.shape, b.shape, "add")); }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    const auto [valid_a, valid_b] = ValidateTogether(device, a, b);
    out.AdoptMatrix(Add(device, Canonical(device, valid_a), Canonical(device, valid_b)));
  }
};

struct MultiplyOp {
  static Signature Declare() {
    return Signature("TfCsrMultiply").Matrix("a").Matrix("b").GivesMatrix();
  }

  const Inputs& in;
  UncheckedCsr a = in.Matrix("a"), b = in.Matrix("b");

  OutputShapes Check() const {
    return MatrixShapes(ElementwiseShape(a.shape, b.shape, "multiply"));
  }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    const auto [valid_a, valid_b] = ValidateTogether(device, a, b);
    out.AdoptMatrix(Multiply(device, Canonical(device, valid_a), Canonical(device, valid_b)));
  }
};

// The factors must be canonical already, as the gradient matches their entries by position.
struct KronOp {
  static Signature Declare() {
    return Signature("TfCsrKron").Matrix("a").Matrix("b").GivesMatrix();
  }

  const Inputs& in;
  UncheckedCsr a = in.Matrix("a"), b = in.Matrix("b");

  OutputShapes Check() const {
    const Shape shape = KronShape(a.shape, b.shape);
    if (!AllMembersMeet(a.shape, b.shape)) return MatrixShapes(shape);
    return MatrixShapes(shape, FixedEntries(in, a.nnz, b.nnz));
  }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    const auto [valid_a, valid_b] = ValidateTogether(device, a, b);
    out.AdoptMatrix(Kron(device, RequireCanonical(valid_a), RequireCanonical(valid_b)));
  }
};

struct KronAdjointOp {
  static Signature Declare() {
    return Signature("TfCsrKronAdjoint")
        .Flag("target_is_left", /*default_value=*/std::nullopt)
        .Input("weights")
        .Matrix("other", "the other factor")
        .Pattern("target", "the target")
        .GivesValuesOn("target");
  }

  const Inputs& in;
  bool target_is_left = in.Flag("target_is_left");
  const TensorView& weights = in.Tensor("weights");
  UncheckedCsr other = in.Matrix("other"), target = in.Matrix("target");

  OutputShapes Check() const {
    KronShape(target_is_left ? target.shape : other.shape,
              target_is_left ? other.shape : target.shape);
    return {Dims{target.nnz}};
  }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    const auto [valid_other, valid_target] = ValidateTogether(device, other, target);
    KronAdjoint(device, weights.data, weights.size(), RequireCanonical(valid_other),
                RequireCanonical(valid_target), target_is_left, out.Allocate("values"));
  }
};

// Repeats a mask over the batch axes of the two operands of its product.
struct RepeatMaskOp {
  static Signature Declare() {
    return Signature("TfCsrRepeatMask")
        .WithoutValues()
        .Pattern("mask", "the mask")
        .ConstantInput("a_dense_shape", ElementType::kInt32)
        .ConstantInput("b_dense_shape", ElementType::kInt32)
        .GivesPattern();
  }

  const Inputs& in;
  UncheckedCsr mask = in.Matrix("mask");
  Shape a = Shape(in.Sizes("a_dense_shape")), b = Shape(in.Sizes("b_dense_shape"));
  Dims batch_dims = CommonBatchDims({a, b, mask.shape});

  OutputShapes Check() const {
    const Shape shape(batch_dims, mask.shape.rows(), mask.shape.cols());
    const int32_t copies = shape.members() / std::max(mask.shape.members(), 1);
    return PatternShapes(shape, FixedEntries(in, mask.nnz, copies));
  }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    const CanonicalCsr canonical = RequireCanonical(Validate(device, {mask})[0]);
    out.AdoptPattern(RepeatCanonical(device, canonical, batch_dims));
  }
};

struct ExcludeOp {
  static Signature Declare() {
    return Signature("TfCsrExclude")
        .Matrix("m", "the matrix")
        .Pattern("exclude", "exclude")
        .GivesMatrix();
  }

  const Inputs& in;
  UncheckedCsr m = in.Matrix("m"), exclude = in.Matrix("exclude");

  OutputShapes Check() const {
    CheckExclusion(m.shape, exclude.shape);
    return MatrixShapes(m.shape);
  }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    const auto [valid_m, valid_exclude] = ValidateTogether(device, m, exclude);
    out.AdoptMatrix(Exclude(device, Canonical(device, valid_m), Canonical(device, valid_exclude)));
  }
};

struct SampleOp {
  static Signature Declare() {
    return Signature("TfCsrSample")
        .Matrix("m", "the matrix")
        .Pattern("pattern", "the pattern")
        .GivesValuesOn("pattern");
  }

  const Inputs& in;
  UncheckedCsr m = in.Matrix("m"), pattern = in.Matrix("pattern");

  OutputShapes Check() const {
    CheckSample(m.shape, pattern.shape);
    return {Dims{pattern.nnz}};
  }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    const auto [valid_m, valid_pattern] = ValidateTogether(device, m, pattern);
    Sample(device, Canonical(device, valid_m), valid_pattern.matrix, out.Allocate("values"));
  }
};

}  // namespace tf_csr_ops::api
