// The ops of attention/attention.h.
#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "tf_csr_ops/cc/core/api/outputs.h"
#include "tf_csr_ops/cc/core/attention/attention.h"
#include "tf_csr_ops/cc/core/format/format.h"

namespace tf_csr_ops::api {

// `shape` is that of the totals, as for TfCsrReduce.
struct SoftmaxOp {
  static Signature Declare() {
    return Signature("TfCsrSoftmax")
        .RealDTypes()
        .Matrix("m", "the matrix")
        .ConstantInput("shape", ElementType::kInt32)
        .GivesValuesOn("m");
  }

  const Inputs& in;
  UncheckedCsr m = in.Matrix("m");
  Dims dims = in.Sizes("shape");

  OutputShapes Check() const {
    CheckReduction(m.shape, m.nnz, dims);
    return {Dims{m.nnz}};
  }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    Softmax(device, RequireCanonical(Validate(device, {m})[0]), dims, out.Allocate("values"));
  }
};

// Appends the inputs that ReadDropout reads.
inline Signature WithDropout(Signature signature) {
  return signature.Input("seed", ElementType::kInt64)
      .ConstantInput("dropout", ElementType::kFloat64);
}

inline DropoutOptions ReadDropout(const Inputs& in) {
  const auto rate = in.Scalar<double>("dropout");
  if (!(rate >= 0 && rate < 1)) Reject("dropout must be at least 0 and below 1, not ", rate);
  if (in.Length("seed") != 2) Reject("the seed must be two numbers, not ", in.Length("seed"));
  return {rate, static_cast<const int64_t*>(in.Tensor("seed").data)};
}

// The inputs that attention and its gradients share. An additive query and key have no depth.
// `bias` is read only if `has_bias` is set.
inline Signature AttentionSignature(std::string name) {
  return WithDropout(Signature(std::move(name))
                         .RealDTypes()
                         .Choice("score", {"dot", "additive"})
                         .Flag("has_bias")
                         .Input("query")
                         .Input("key")
                         .Input("value")
                         .Input("bias")
                         .Pattern("mask", "the mask")
                         .ConstantInput("parameter", ElementType::kFloat64));
}

// Rejects a bias that is not for this many entries and heads. Gives its own number of heads.
inline int32_t HeadsOfBias(const Dims& bias, int64_t nnz, int64_t heads) {
  if (bias == Dims{nnz}) return 1;
  if (bias == Dims{nnz, heads}) return heads;
  Reject("the mask has ", nnz, " entries and there are ", heads,
         " heads, so the bias must have shape [", nnz, "] or [", nnz, ",", heads, "], not ",
         DimsText(bias));
}

inline AttentionOperands ReadAttentionOperands(const Inputs& in, const UncheckedCsr& mask) {
  const bool is_dot = in.Attribute<std::string>("score") == "dot", has_bias = in.Flag("has_bias");
  const TensorView &query = in.Tensor("query"), &key = in.Tensor("key");
  const TensorView &value = in.Tensor("value"), &bias = in.Tensor("bias");
  if (value.dims.size() < 3) {
    Reject("value must be [..., columns, heads, width], not of shape ", DimsText(value.dims));
  }
  const Dims batch_dims(value.dims.begin(), value.dims.end() - 3);
  const Shape cell({value.dims.rbegin()[1], value.dims.back()});
  const Shape shape(batch_dims, mask.shape.rows(), mask.shape.cols());
  shape.Transposed();  // Rejects a batch with too many columns.
  if (CommonBatchDims({shape, mask.shape}) != batch_dims) {
    Reject("the mask, of shape ", mask.shape, ", has batch axes that value, of shape ",
           DimsText(value.dims), ", lacks");
  }

  const int32_t heads = cell.rows(), width = cell.cols();
  const int32_t depth = is_dot && !query.dims.empty() ? Shape({1, query.dims.back()}).cols() : 1;
  const auto check = [&](const char* name, const Dims& given, int64_t rows, const Dims& last) {
    Dims expected = batch_dims;
    expected.insert(expected.end(), {rows, heads});
    expected.insert(expected.end(), last.begin(), last.end());
    if (given == expected) return;
    Reject(name, " must have shape ", DimsText(expected), ", not ", DimsText(given),
           ", since the mask has shape ", mask.shape, " and there are ", heads, " heads");
  };
  check("value", value.dims, shape.cols(), {width});
  check("query", query.dims, shape.rows(), is_dot ? Dims{depth} : Dims{});
  check("key", key.dims, shape.cols(), is_dot ? Dims{depth} : Dims{});
  return {shape,
          heads,
          depth,
          width,
          query.data,
          key.data,
          value.data,
          has_bias ? bias.data : nullptr,
          has_bias ? HeadsOfBias(bias.dims, mask.nnz, heads) : 1,
          is_dot ? ScoreName::kDot : ScoreName::kAdditive,
          in.Scalar<double>("parameter"),
          ReadDropout(in)};
}

inline Dims OutputDims(const AttentionOperands& operands) {
  Dims dims = operands.shape.batch_dims();
  dims.insert(dims.end(), {operands.shape.rows(), operands.heads, operands.width});
  return dims;
}

struct AttentionOp {
  static Signature Declare() { return AttentionSignature("TfCsrAttention").GivesDense("output"); }

  const Inputs& in;
  UncheckedCsr mask = in.Matrix("mask");
  AttentionOperands operands = ReadAttentionOperands(in, mask);

  OutputShapes Check() const { return {OutputDims(operands)}; }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    const CanonicalCsr canonical = RequireCanonical(Validate(device, {mask})[0]);
    Attention(device, canonical, operands, out.Allocate("output"));
  }
};

// `by_bias` is as AttentionGradientResults says, but has no repeats unless `with_by_bias` is set.
struct AttentionGradientsOp {
  static Signature Declare() {
    return AttentionSignature("TfCsrAttentionGradients")
        .Flag("with_by_bias")
        .Input("grad")
        .Pattern("transposed", "the mask's transpose")
        .Input("positions", ElementType::kFloat64)
        .GivesDense("by_query")
        .GivesDense("by_key")
        .GivesDense("by_value")
        .GivesDense("by_bias");
  }

  const Inputs& in;
  UncheckedCsr mask = in.Matrix("mask");
  AttentionOperands operands = ReadAttentionOperands(in, mask);
  const TensorView& grad = in.Tensor("grad");
  UncheckedCsr transposed = in.Matrix("transposed");
  bool with_by_bias = in.Flag("with_by_bias");

  OutputShapes Check() const {
    if (grad.dims != OutputDims(operands)) {
      Reject("the gradient has shape ", DimsText(grad.dims), ", but the output has ",
             DimsText(OutputDims(operands)));
    }
    if (transposed.shape.dims() != mask.shape.Transposed().dims() || transposed.nnz != mask.nnz ||
        in.Length("positions") != mask.nnz) {
      Reject("the mask has shape ", mask.shape, " and ", mask.nnz,
             " entries, but its transpose has ", transposed.shape, ", ", transposed.nnz,
             " entries and ", in.Length("positions"), " positions");
    }
    if (with_by_bias && !in.Flag("has_bias")) {
      Reject("there is no bias to give the gradient by");
    }
    const int32_t repeats = Pairing(mask.shape, operands.shape, operands.shape).repeats();
    return {in.Tensor("query").dims, in.Tensor("key").dims, in.Tensor("value").dims,
            Dims{with_by_bias ? repeats : 0, mask.nnz, operands.heads}};
  }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    const auto [valid_mask, valid_transposed] = ValidateTogether(device, mask, transposed);
    const TransposedMask by_column{RequireCanonical(valid_transposed),
                                   static_cast<const double*>(in.Tensor("positions").data)};
    void* by_bias = out.AllocateIfUsed("by_bias");
    AttentionGradients(device, RequireCanonical(valid_mask), by_column, operands, grad.data,
                       {out.Allocate("by_query"), out.Allocate("by_key"), out.Allocate("by_value"),
                        with_by_bias ? by_bias : nullptr});
  }
};

// A dense tensor of what dropout multiplies by. The gradients of higher orders need it.
struct DropoutFactorsOp {
  static Signature Declare() {
    return WithDropout(Signature("TfCsrDropoutFactors")
                           .DTypes({DType::kFloat32, DType::kFloat64})
                           .Input("like"))
        .GivesDense("factors");
  }

  const Inputs& in;
  const TensorView& like = in.Tensor("like");  // Only its shape and dtype are read.
  DropoutOptions dropout = ReadDropout(in);

  OutputShapes Check() const { return {like.dims}; }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    DropoutFactors(device, in.dtype(), dropout, like.size(), out.Allocate("factors"));
  }
};

}  // namespace tf_csr_ops::api
