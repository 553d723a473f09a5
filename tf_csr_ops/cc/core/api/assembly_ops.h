// The ops of assembly/assembly.h. Their matrices must be canonical already, as the gradients match
// entries by position.
#pragma once

#include <cstdint>
#include <vector>

#include "tf_csr_ops/cc/core/api/outputs.h"
#include "tf_csr_ops/cc/core/assembly/assembly.h"
#include "tf_csr_ops/cc/core/format/format.h"

namespace tf_csr_ops::api {

struct JoinOp {
  static Signature Declare() {
    return Signature("TfCsrJoin")
        .TakesLists()
        .IntegerList("axes")
        .Matrix("m", "a member")
        .GivesMatrix();
  }

  const Inputs& in;
  std::vector<UncheckedCsr> parts = in.Matrices("m");
  Joint joint = Joint(parts, in.Attribute<Dims>("axes"));

  OutputShapes Check() const {
    int64_t nnz = 0;
    for (const UncheckedCsr& part : parts) nnz += part.nnz;
    return MatrixShapes(joint.shape, nnz);
  }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    out.AdoptMatrix(Join(device, parts, joint));
  }
};

// The last axis of `diagonals` has their values one after the other, and the others are batch axes.
// `size` has the numbers of rows and columns.
struct FromDiagonalsOp {
  static Signature Declare() {
    return Signature("TfCsrFromDiagonals")
        .Input("diagonals")
        .ConstantInput("offsets", ElementType::kInt64)
        .ConstantInput("size", ElementType::kInt64)
        .GivesMatrix();
  }

  const Inputs& in;
  const TensorView& diagonals = in.Tensor("diagonals");
  Dims offsets = in.Integers("offsets");
  Shape shape = ReadShape();

  OutputShapes Check() const {
    if (const int64_t needed = DiagonalEntries(shape, offsets); diagonals.dims.back() != needed) {
      Reject("the diagonals ", DimsText(offsets), " of shape ", shape, " need ", needed,
             " values, but have ", diagonals.dims.back());
    }
    return MatrixShapes(shape, diagonals.size());
  }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    out.AdoptMatrix(FromDiagonals(device, shape, in.dtype(), offsets, diagonals.data));
  }

  Shape ReadShape() const {
    const Dims size = in.Integers("size");
    if (size.size() != 2) Reject("size must be rows and columns, not ", DimsText(size));
    if (diagonals.dims.empty()) Reject("diagonals must have rank 1 or more");
    return Shape({diagonals.dims.begin(), diagonals.dims.end() - 1}, size[0], size[1]);
  }
};

// `nnz` has the number of entries to pad to, or is empty if none are to be added.
struct PadOp {
  static Signature Declare() {
    return Signature("TfCsrPad")
        .Matrix("m", "the matrix")
        .ConstantInput("shape", ElementType::kInt64)
        .ConstantInput("nnz", ElementType::kInt64)
        .GivesMatrix();
  }

  const Inputs& in;
  UncheckedCsr m = in.Matrix("m");
  Shape shape = Shape(in.Sizes("shape"));
  Dims given_nnz = in.Integers("nnz");
  int64_t nnz = given_nnz.empty() ? m.nnz : given_nnz[0];

  OutputShapes Check() const {
    if (given_nnz.size() > 1) Reject("nnz must be one number, not ", DimsText(given_nnz));
    CheckPadding(m.shape, m.nnz, shape, nnz);
    return MatrixShapes(shape, nnz);
  }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    out.AdoptMatrix(Pad(device, RequireCanonical(Validate(device, {m})[0]), shape, nnz));
  }
};

}  // namespace tf_csr_ops::api
