// The ops of format/format.h, and two that only check their input.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "tf_csr_ops/cc/core/api/outputs.h"
#include "tf_csr_ops/cc/core/format/format.h"

namespace tf_csr_ops::api {

// Rejects a tensor that does not have one row for each position in a matrix of this shape.
inline CooIndices AsIndices(const TensorView& indices, const Shape& shape) {
  if (indices.dims.size() != 2 || indices.dims[1] != shape.rank()) {
    Reject("indices into shape ", shape, " must have shape [n,", shape.rank(), "], not ",
           DimsText(indices.dims));
  }
  return {static_cast<const int64_t*>(indices.data), indices.dims[0]};
}

// A canonical matrix from a user's CSR arrays, whose columns may have 64 bits.
struct FromCsrOp {
  static Signature Declare() {
    return Signature("TfCsrFromCsr")
        .AlwaysWaits()
        .IndexTypes({ElementType::kUInt32, ElementType::kInt64})
        .Input("m_row_pointers", ElementType::kInt64)
        .Input("m_col_indices", ElementType::kIndex)
        .Input("m_values")
        .ConstantInput("shape", ElementType::kInt64)
        .GivesMatrix();
  }

  const Inputs& in;
  const TensorView& cols = in.Tensor("m_col_indices");
  UncheckedCsr m = AsMatrix("the matrix", Shape(in.Sizes("shape")), in.dtype(),
                            in.Tensor("m_row_pointers"), cols, &in.Tensor("m_values"));

  OutputShapes Check() const { return MatrixShapes(m.shape, FixedEntries(in, m.nnz)); }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    if (in.index_type() == ElementType::kUInt32) return out.AdoptMatrix(Canonical(device, m));
    const auto narrow_cols =
        NarrowColumns(device, m.shape, static_cast<const int64_t*>(cols.data), m.nnz);
    UncheckedCsr narrow = m;
    narrow.cols = narrow_cols.get();
    ValidatedCsr validated = Validate(device, {narrow})[0];
    validated.matrix.cols = narrow_cols;  // The result must own them, since no input does.
    out.AdoptMatrix(Canonical(device, validated));
  }
};

struct FromCooOp {
  static Signature Declare() {
    return Signature("TfCsrFromCoo")
        .AlwaysWaits()
        .Input("indices", ElementType::kInt64)
        .Input("m_values")
        .ConstantInput("shape", ElementType::kInt64)
        .GivesMatrix();
  }

  const Inputs& in;
  Shape shape = Shape(in.Sizes("shape"));
  CooIndices indices = AsIndices(in.Tensor("indices"), shape);
  const TensorView& values = in.Tensor("m_values");

  OutputShapes Check() const {
    CheckValueCount(values, indices.count, "the matrix");
    return MatrixShapes(shape, FixedEntries(in, indices.count));
  }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    out.AdoptMatrix(FromCoo(device, shape, in.dtype(), indices, values.data));
  }
};

struct FromDenseOp {
  // Only older SavedModels set `keep_zeros`.
  static Signature Declare() {
    return Signature("TfCsrFromDense").Flag("keep_zeros").Input("dense").GivesMatrix();
  }

  const Inputs& in;
  DenseInput dense = AsDenseMatrices(in.Tensor("dense"));

  OutputShapes Check() const { return MatrixShapes(dense.shape); }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    out.AdoptMatrix(
        FromDense(device, dense.shape, in.dtype(), dense.elements, in.Flag("keep_zeros")));
  }
};

struct PruneOp {
  static Signature Declare() {
    return Signature("TfCsrPrune").Matrix("m", "the matrix").GivesMatrix();
  }

  const Inputs& in;
  UncheckedCsr m = in.Matrix("m");

  OutputShapes Check() const { return MatrixShapes(m.shape); }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    out.AdoptMatrix(Prune(device, Canonical(device, m)));
  }
};

struct TransposeOp {
  static Signature Declare() {
    return Signature("TfCsrTranspose").Matrix("m", "the matrix").GivesMatrix();
  }

  const Inputs& in;
  UncheckedCsr m = in.Matrix("m");

  // The result has fewer entries than `m` if a row of that repeats a column.
  OutputShapes Check() const { return MatrixShapes(m.shape.Transposed(), FixedEntries(in, m.nnz)); }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    out.AdoptMatrix(Transpose(device, Canonical(device, m), /*conjugate=*/false));
  }
};

struct IndicesOp {
  static Signature Declare() {
    return Signature("TfCsrIndices")
        .WithoutValues()
        .Pattern("m", "the matrix")
        .Gives({"indices", ElementType::kInt64});
  }

  const Inputs& in;
  UncheckedCsr m = in.Matrix("m");

  OutputShapes Check() const { return {Dims{m.nnz, m.shape.rank()}}; }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    const Csr valid = Validate(device, {m})[0].matrix;
    WriteIndices(device, valid, out.Allocate<int64_t>("indices"));
  }
};

struct GatherOp {
  static Signature Declare() {
    return Signature("TfCsrGather")
        .Matrix("m", "the matrix")
        .Input("indices", ElementType::kInt64)
        .Gives({"values", ElementType::kValue, Memory::kDevice, /*as_long_as=*/"indices"});
  }

  const Inputs& in;
  UncheckedCsr m = in.Matrix("m");
  CooIndices indices = AsIndices(in.Tensor("indices"), m.shape);

  OutputShapes Check() const { return {Dims{indices.count}}; }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    const CanonicalCsr canonical = Canonical(device, m);
    Gather(device, canonical, indices, out.Allocate("values"));
  }
};

struct SpreadOp {
  static Signature Declare() {
    return Signature("TfCsrSpread")
        .Input("dense")
        .Pattern("pattern", "the pattern")
        .GivesValuesOn("pattern");
  }

  const Inputs& in;
  const TensorView& dense = in.Tensor("dense");
  UncheckedCsr pattern = in.Matrix("pattern");

  OutputShapes Check() const {
    CheckSpread(dense.dims, pattern.shape);
    return {Dims{pattern.nnz}};
  }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    const Csr valid = Validate(device, {pattern})[0].matrix;
    Spread(device, dense.dims, dense.data, valid, out.Allocate("values"));
  }
};

struct ReduceOp {
  static Signature Declare() {
    return Signature("TfCsrReduce")
        .Matrix("m", "the matrix")
        .ConstantInput("shape", ElementType::kInt32)
        .GivesDense("dense");
  }

  const Inputs& in;
  UncheckedCsr m = in.Matrix("m");
  Dims dims = in.Sizes("shape");

  OutputShapes Check() const {
    CheckReduction(m.shape, m.nnz, dims);
    return {dims};
  }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    const CanonicalCsr canonical = Canonical(device, m);
    Reduce(device, canonical, dims, out.Allocate("dense"));
  }
};

// Passes a shape on if it fits `static_shape`, where -1 stands for any size. An empty
// `static_shape` stands for any rank.
struct CheckShapeOp {
  static Signature Declare() {
    return Signature("TfCsrCheckShape")
        .WithoutValues()
        .IntegerList("static_shape")
        .HostInput("shape", ElementType::kInt32)
        .PassesOn("shape", "dense_shape");
  }

  const Inputs& in;
  const Dims& traced = in.Attribute<Dims>("static_shape");

  OutputShapes Check() const {
    OutputShapes shapes{Dims{in.Length("shape")}};
    if (in.Tensor("shape").data) RejectMisfit();  // A compiler may not know it yet.
    const auto is_known = [](int64_t dim) { return dim >= 0; };
    if (std::all_of(traced.begin(), traced.end(), is_known)) shapes.dense_shape = traced;
    return shapes;
  }

  template <typename Device>
  void Run(const Device&, Outputs& out) const {
    out.WriteDenseShape(Shape(in.Sizes("shape")));
  }

  void RejectMisfit() const {
    const Shape shape(in.Sizes("shape"));
    const auto fits = [](int64_t known, int64_t dim) { return known < 0 || known == dim; };
    if (!traced.empty() &&
        !std::equal(traced.begin(), traced.end(), shape.dims().begin(), shape.dims().end(), fits)) {
      Reject("a matrix of shape ", shape, " was traced with shape ", DimsText(traced),
             ". If a loop changes its shape, give it a CSRMatrix.Spec in shape_invariants.");
    }
  }
};

// Passes values on if there is one for each column index.
struct CheckValuesOp {
  static Signature Declare() {
    return Signature("TfCsrCheckValues")
        .Input("new_values")
        .Input("col_indices", ElementType::kUInt32)
        .PassesOn("new_values", "values");
  }

  const Inputs& in;
  const TensorView& values = in.Tensor("new_values");
  int64_t nnz = in.Tensor("col_indices").size();

  OutputShapes Check() const {
    CheckValueCount(values, nnz, "the matrix");
    return {Dims{nnz}};
  }

  template <typename Device>
  void Run(const Device&, Outputs& out) const {
    out.Adopt("values", Borrow(static_cast<const std::byte*>(values.data)), nnz);
  }
};

}  // namespace tf_csr_ops::api
