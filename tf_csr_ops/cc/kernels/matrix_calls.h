// What each op in cc/ops but the products does with its OpCall, on either device.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "tf_csr_ops/cc/core/format/dense_layout.h"
#include "tf_csr_ops/cc/core/format/format.h"
#include "tf_csr_ops/cc/kernels/op_call.h"
#include "tf_csr_ops/cc/kernels/variant.h"

namespace tf_csr_ops::calls {

template <typename Device>
void FromCsr(OpCall& call, const Device& device) {
  NamedInput m = call.ReadMatrix("the matrix");
  Array<int32_t> narrowed;
  if (const tensorflow::Tensor& cols = call.context()->input(1);
      cols.dtype() == tensorflow::DT_INT64) {
    narrowed = NarrowColumns(device, m.input.shape, call.lent().Lend<int64_t>(cols), m.input.nnz);
    m.input.cols = narrowed.get();
  }
  InspectedCsr inspected = Inspect(device, {m})[0];
  if (narrowed) inspected.matrix.cols = narrowed;
  call.WriteMatrix(Canonical(device, inspected));
}

template <typename Device>
void FromCoo(OpCall& call, const Device& device) {
  const tensorflow::Tensor &indices = call.ReadTensor(), &values = call.ReadTensor();
  const Shape shape(call.ReadDims());
  const CooIndices coo = call.AsIndices(indices, shape);
  CheckValueCount(values, coo.count, "the matrix");
  call.WriteMatrix(
      FromCoo(device, shape, CoreDType(values.dtype()), coo, call.lent().Lend(values)));
}

template <typename Device>
void FromDense(OpCall& call, const Device& device) {
  const tensorflow::Tensor& dense = call.ReadTensor();
  call.WriteMatrix(FromDense(device, Shape(DimsOf(dense)), CoreDType(dense.dtype()), dense.data(),
                             call.Attr<bool>("keep_zeros")));
}

template <typename Device>
void Add(OpCall& call, const Device& device) {
  const auto inputs = Inspect(device, {call.ReadMatrix("a"), call.ReadMatrix("b")});
  call.WriteMatrix(Add(device, Canonical(device, inputs[0]), Canonical(device, inputs[1])));
}

template <typename Device>
void Prune(OpCall& call, const Device& device) {
  call.WriteMatrix(Prune(device, CanonicalOf(device, call.ReadMatrix("the matrix"))));
}

template <typename Device>
void Transpose(OpCall& call, const Device& device) {
  const Csr m = CanonicalOf(device, call.ReadMatrix("the matrix"));
  call.WriteMatrix(Transpose(device, m, /*conjugate=*/false));
}

template <typename Device>
void Indices(OpCall& call, const Device& device) {
  const Csr m = Inspect(device, {call.ReadPattern("the matrix")})[0].matrix;
  const int64_t rank = m.shape.dims().size();
  WriteIndices(device, m, static_cast<int64_t*>(call.WriteTensor({m.nnz, rank})));
}

template <typename Device>
void Gather(OpCall& call, const Device& device) {
  const Csr m = CanonicalOf(device, call.ReadMatrix("the matrix"));
  const CooIndices indices = call.AsIndices(call.ReadTensor(), m.shape);
  Gather(device, m, indices, call.WriteTensor({indices.count}));
}

template <typename Device>
void Sample(OpCall& call, const Device& device) {
  const auto inputs =
      Inspect(device, {call.ReadMatrix("the matrix"), call.ReadPattern("the pattern")});
  const Csr& pattern = inputs[1].matrix;
  Sample(device, Canonical(device, inputs[0]), pattern, call.WriteTensor({pattern.nnz}));
}

template <typename Device>
void Spread(OpCall& call, const Device& device) {
  const tensorflow::Tensor& dense = call.ReadTensor();
  const Csr pattern =
      Inspect(device, {call.ReadPattern("the pattern", CoreDType(dense.dtype()))})[0].matrix;
  Spread(device, DimsOf(dense), dense.data(), pattern, call.WriteTensor({pattern.nnz}));
}

template <typename Device>
void Reduce(OpCall& call, const Device& device) {
  const Csr m = CanonicalOf(device, call.ReadMatrix("the matrix"));
  const std::vector<int64_t> dims = call.ReadDims();
  CheckReduction(m, dims);  // Before its result is allocated.
  Reduce(device, m, dims, call.WriteTensor(dims));
}

template <typename Device>
void CheckShape(OpCall& call, const Device&) {
  const Shape shape(call.ReadDims());
  const auto traced = call.Attr<std::vector<int64_t>>("static_shape");
  if (!std::equal(traced.begin(), traced.end(), shape.dims().begin(), shape.dims().end(),
                  [](int64_t known, int64_t dim) { return known < 0 || known == dim; })) {
    Reject("a matrix of shape ", shape, " was traced with shape ", DimsText(traced),
           ". If a loop changes its shape, give it a CSRMatrix.Spec in shape_invariants.");
  }
  call.WriteShape(shape);
}

template <typename Device>
void CheckValues(OpCall& call, const Device&) {
  const tensorflow::Tensor &values = call.ReadTensor(), &cols = call.ReadTensor();
  CheckValueCount(values, cols.NumElements(), "the matrix");
  call.context()->set_output(0, values);
}

inline NamedInput ReadVariantInput(OpCall& call) {
  return ReadVariant(call.ReadTensor(), call.Attr<tensorflow::DataType>("T"), "the variant",
                     call.lent());
}

template <typename Device>
void FromVariant(OpCall& call, const Device& device) {
  call.WriteMatrix(CanonicalOf(device, ReadVariantInput(call)));
}

template <typename Device>
void ToVariant(OpCall& call, const Device& device) {
  const Csr m = CanonicalOf(device, call.ReadMatrix("the matrix"));
  ToVariant(call.context(), device, m, call.lent(), AllocateVariantOutput(call.context()));
}

template <typename Device>
void SampleToVariant(OpCall& call, const Device& device) {
  const auto inputs = Inspect(device, {ReadVariantInput(call), call.ReadMatrix("the matrix")});
  const Csr& like = inputs[0].matrix;
  const auto values = Allocate<std::byte>(device.allocator(), like.nnz * SizeOf(like.dtype));
  Sample(device, Canonical(device, inputs[1]), like, values.get());
  ToVariant(call.context(), device, like.WithValues(values), call.lent(),
            AllocateVariantOutput(call.context()));
}

}  // namespace tf_csr_ops::calls
