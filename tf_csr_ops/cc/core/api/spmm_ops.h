// The ops of spmm/spmm.h. With the attribute `vectors`, their dense inputs and outputs lack their
// last axis, of size 1.
#pragma once

#include <string_view>
#include <utility>

#include "tf_csr_ops/cc/core/api/outputs.h"
#include "tf_csr_ops/cc/core/api/semiring_attribute.h"
#include "tf_csr_ops/cc/core/spmm/spmm.h"

namespace tf_csr_ops::api {

// The shape of a dense tensor as a batch of matrices.
inline Shape AsMatrixShape(const Inputs& in, Dims dims) {
  if (in.Flag("vectors")) {
    dims.push_back(1);
  } else if (dims.size() == 1) {
    Reject("a dense operand of unknown rank is a vector, ", DimsText(dims),
           ": trace with its rank, or use matvec");
  }
  return Shape(std::move(dims));
}

inline DenseInput ReadDenseOperand(const Inputs& in, std::string_view name) {
  const TensorView& tensor = in.Tensor(name);
  return {AsMatrixShape(in, tensor.dims), tensor.data};
}

// The two sparse-dense products differ only in where the result's shape comes from. If it is
// given, the product is summed over the batch axes that it lacks, as a gradient must be.
template <bool kShapeIsGiven>
struct SparseDenseOp {
  static Signature Declare() {
    Signature signature(kShapeIsGiven ? "TfCsrSpmmToShape" : "TfCsrSpmm");
    signature.Flag("transpose_a").Flag("vectors").Matrix("a").Input("b");
    signature.GivesDense("product");
    return kShapeIsGiven ? signature.ConstantInput("shape", ElementType::kInt32)
                         : WithSemiring(signature);
  }

  const Inputs& in;
  SpmmOptions options{in.Flag("transpose_a"), in.settings().deterministic,
                      kShapeIsGiven ? SemiringName::kPlusTimes : ReadSemiring(in)};
  UncheckedCsr a = in.Matrix("a");
  DenseInput b = ReadDenseOperand(in, "b");
  Shape shape = kShapeIsGiven ? AsMatrixShape(in, in.Sizes("shape"))
                              : ProductShape(a.shape, options.transpose_a, b.shape, false);

  OutputShapes Check() const {
    CheckSparseDense(a, options.transpose_a ? b.shape : shape,
                     options.transpose_a ? shape : b.shape);
    Dims dims = shape.dims();
    if (in.Flag("vectors")) dims.pop_back();
    return {dims};
  }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    Spmm(device, a, b, options, {shape, out.Allocate("product")});
  }
};

using SpmmOp = SparseDenseOp<false>;
using SpmmToShapeOp = SparseDenseOp<true>;

// x times the transpose of y, at the entries of the mask.
struct SddmmOp {
  static Signature Declare() {
    return Signature("TfCsrSddmm")
        .Flag("vectors")
        .Input("x")
        .Input("y")
        .Pattern("mask", "the mask")
        .GivesValuesOn("mask");
  }

  const Inputs& in;
  UncheckedCsr mask = in.Matrix("mask");
  DenseInput x = ReadDenseOperand(in, "x"), y = ReadDenseOperand(in, "y");

  OutputShapes Check() const {
    CheckSparseDense(mask, x.shape, y.shape);
    return {Dims{mask.nnz}};
  }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    Sddmm(device, mask, x, y, out.Allocate("values"));
  }
};

}  // namespace tf_csr_ops::api
