// The ops of winners/winners.h. Like columns, positions are declared as uint32 and read as int32.
// A position stands for an entry in its stored order, so matrices must be canonical already.
#pragma once

#include <cstdint>
#include <string>

#include "tf_csr_ops/cc/core/api/outputs.h"
#include "tf_csr_ops/cc/core/api/semiring_attribute.h"
#include "tf_csr_ops/cc/core/api/spmm_ops.h"
#include "tf_csr_ops/cc/core/format/format.h"
#include "tf_csr_ops/cc/core/winners/winners.h"

namespace tf_csr_ops::api {

inline Signature WinnersSignature(std::string name) {
  return Signature(std::move(name)).DTypes({DType::kFloat32, DType::kFloat64});
}

inline Winners AllocateWinners(Outputs& out) {
  return {out.Allocate<int32_t>("in_a"), out.Allocate<int32_t>("in_b")};
}

inline void CheckIsProductShape(const Shape& given, const Shape& expected) {
  if (given.dims() != expected.dims()) {
    Reject("the product has shape ", given, ", but its operands give ", expected);
  }
}

// `product` is the result of TfCsrSpmm on the same inputs.
inline Signature SpmmWinnersSignature(std::string name) {
  return WithSemiring(WinnersSignature(std::move(name)).Flag("vectors"))
      .Matrix("a")
      .Input("b")
      .Input("product");
}

struct SpmmWinnersOp {
  static Signature Declare() {
    return SpmmWinnersSignature("TfCsrSpmmWinners")
        .Gives({"in_a", ElementType::kUInt32})
        .Gives({"in_b", ElementType::kUInt32});
  }

  const Inputs& in;
  UncheckedCsr a = in.Matrix("a");
  DenseInput b = ReadDenseOperand(in, "b"), product = ReadDenseOperand(in, "product");

  OutputShapes Check() const {
    CheckIsProductShape(product.shape, ProductShape(a.shape, false, b.shape, false));
    CheckPositionsFit(a.nnz, "a");
    CheckPositionsFit(in.Tensor("b").size(), "b");
    return {in.Tensor("product").dims, in.Tensor("product").dims};
  }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    const CanonicalCsr canonical = RequireCanonical(Validate(device, {a})[0]);
    SpmmWinners(device, canonical, b, product, ReadSemiring(in), AllocateWinners(out));
  }
};

// `grad` is the gradient by the product.
struct SpmmGradientAtWinnersOp {
  static Signature Declare() {
    return SpmmWinnersSignature("TfCsrSpmmGradientAtWinners").Input("grad").GivesDense("by_b");
  }

  const Inputs& in;
  SpmmWinnersOp winners{in};

  OutputShapes Check() const {
    winners.Check();
    if (in.Tensor("grad").dims != in.Tensor("product").dims) {
      Reject("the gradient has shape ", DimsText(in.Tensor("grad").dims), ", but the product has ",
             DimsText(in.Tensor("product").dims));
    }
    return {in.Tensor("b").dims};
  }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    const CanonicalCsr canonical = RequireCanonical(Validate(device, {winners.a})[0]);
    SpmmGradientAtWinners(device, canonical, winners.b, winners.product, in.Tensor("grad").data,
                          ReadSemiring(in), in.settings().deterministic, out.Allocate("by_b"));
  }
};

// `product` is the result of TfCsrMatMul or TfCsrMaskedMatMul on the same inputs.
struct SparseWinnersOp {
  static Signature Declare() {
    return WithSemiring(
               WinnersSignature("TfCsrSparseWinners").Flag("transpose_a").Flag("transpose_b"))
        .Matrix("a")
        .Matrix("b")
        .Matrix("product", "the product")
        .Gives({"in_a", ElementType::kUInt32, Memory::kDevice, "product_col_indices"})
        .Gives({"in_b", ElementType::kUInt32, Memory::kDevice, "product_col_indices"});
  }

  const Inputs& in;
  SparseWinnerOptions options{in.Flag("transpose_a"), in.Flag("transpose_b"), ReadSemiring(in)};
  UncheckedCsr a = in.Matrix("a"), b = in.Matrix("b"), product = in.Matrix("product");

  OutputShapes Check() const {
    const Shape whole = ProductShape(a.shape, options.transpose_a, b.shape, options.transpose_b);
    const Dims batch_dims = CommonBatchDims({whole, product.shape});
    CheckIsProductShape(product.shape, Shape(batch_dims, whole.rows(), whole.cols()));
    CheckPositionsFit(a.nnz, "a");
    CheckPositionsFit(b.nnz, "b");
    return {Dims{product.nnz}, Dims{product.nnz}};
  }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    const auto [valid_a, valid_b, valid_product] = ValidateTogether(device, a, b, product);
    SparseWinners(device, RequireCanonical(valid_a), RequireCanonical(valid_b),
                  RequireCanonical(valid_product), options, AllocateWinners(out));
  }
};

// `shape` is that of the maxima, as it is that of the sums for TfCsrReduce.
struct LargestEntriesOp {
  static Signature Declare() {
    return WinnersSignature("TfCsrLargestEntries")
        .Matrix("m", "the matrix")
        .ConstantInput("shape", ElementType::kInt32)
        .Gives({"positions", ElementType::kUInt32});
  }

  const Inputs& in;
  UncheckedCsr m = in.Matrix("m");
  Dims dims = in.Sizes("shape");

  OutputShapes Check() const {
    CheckReduction(m.shape, m.nnz, dims);
    CheckPositionsFit(m.nnz, "the matrix");
    return {dims};
  }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    const CanonicalCsr canonical = RequireCanonical(Validate(device, {m})[0]);
    LargestEntries(device, canonical, dims, out.Allocate<int32_t>("positions"));
  }
};

inline Positions ReadPositions(const Inputs& in, int64_t size) {
  const TensorView& positions = in.Tensor("positions");
  CheckPositionsFit(size, "the source");
  return {static_cast<const int32_t*>(positions.data), positions.size(), size};
}

struct TakeOp {
  static Signature Declare() {
    return WinnersSignature("TfCsrTake")
        .Input("source")
        .Input("positions", ElementType::kUInt32)
        .GivesDense("taken");
  }

  const Inputs& in;
  const TensorView& source = in.Tensor("source");
  Positions positions = ReadPositions(in, source.size());

  OutputShapes Check() const { return {in.Tensor("positions").dims}; }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    Take(device, in.dtype(), source.data, positions, out.Allocate("taken"));
  }
};

// `shape` is that of the source of TfCsrTake.
struct TakeAdjointOp {
  static Signature Declare() {
    return WinnersSignature("TfCsrTakeAdjoint")
        .Input("values")
        .Input("positions", ElementType::kUInt32)
        .ConstantInput("shape", ElementType::kInt32)
        .GivesDense("sums");
  }

  const Inputs& in;
  const TensorView& values = in.Tensor("values");
  Dims dims = in.Sizes("shape");
  Positions positions = ReadPositions(in, CheckedSize(dims));

  OutputShapes Check() const {
    if (values.dims != in.Tensor("positions").dims) {
      Reject("values of shape ", DimsText(values.dims), " do not fit positions of shape ",
             DimsText(in.Tensor("positions").dims));
    }
    return {dims};
  }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    TakeAdjoint(device, in.dtype(), values.data, positions, in.settings().deterministic,
                out.Allocate("sums"));
  }
};

}  // namespace tf_csr_ops::api
