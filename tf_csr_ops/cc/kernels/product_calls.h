// What each product in cc/ops does with its OpCall, on either device.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensorflow/core/platform/tensor_float_32_utils.h"
#include "tensorflow/core/util/determinism.h"
#include "tf_csr_ops/cc/core/format/format.h"
#include "tf_csr_ops/cc/core/gemm/groups.h"
#include "tf_csr_ops/cc/core/select/select.h"
#include "tf_csr_ops/cc/core/spgemm/spgemm.h"
#include "tf_csr_ops/cc/core/spmm/links.h"
#include "tf_csr_ops/cc/kernels/op_call.h"

namespace tf_csr_ops::calls {

// For a matrix whose entries are matched by position with those of a result.
inline const Csr& Sorted(const InspectedCsr& m, std::string_view name) {
  if (!m.canonical) Reject("the columns in each row of ", name, " must ascend strictly");
  return m.matrix;
}

// Sparse by sparse

inline SpgemmOptions SpgemmOptionsOf(const OpCall& call, Algorithm algorithm) {
  const auto transform = [&](const char* flag) {
    return call.Attr<bool>(flag) ? Transform::kTranspose : Transform::kNone;
  };
  return {transform("transpose_a"), transform("transpose_b"), algorithm,
          tensorflow::OpDeterminismRequired()};
}

template <typename Device>
void MatMul(OpCall& call, const Device& device) {
  const auto algorithm = call.Attr<std::string>("algorithm");
  const SpgemmOptions options = SpgemmOptionsOf(call, AlgorithmFromName(algorithm, "algorithm"));
  if (options.algorithm != Algorithm::kAuto && options.algorithm != VendorOf(device)) {
    Reject("algorithm '", algorithm, "' does not run on ", call.context()->device()->name());
  }
  const CsrInput a = call.ReadMatrix("a").input, b = call.ReadMatrix("b").input;
  const Shape shape = SpgemmShape(a, b, options);
  auto* row_pointers = static_cast<int64_t*>(call.WriteTensor({shape.tall_rows() + int64_t{1}}));
  const auto allocate_entries = [&](int64_t nnz) {
    return ResultEntries{static_cast<int32_t*>(call.WriteTensor({nnz})), call.WriteTensor({nnz})};
  };
  const auto adopt_entries = [&](int64_t nnz, auto cols, auto values) {
    call.WriteArray(cols, nnz);
    call.WriteArray(values, nnz);
  };
  Spgemm(device, a, b, options, {row_pointers, allocate_entries, adopt_entries});
  call.WriteShape(shape);
}

inline MaskedOptions MaskedOptionsOf(const OpCall& call) {
  return {call.Attr<bool>("transpose_a"), call.Attr<bool>("transpose_b"),
          tensorflow::OpDeterminismRequired()};
}

template <typename Device>
void MaskedMatMul(OpCall& call, const Device& device) {
  const auto inputs =
      Inspect(device, {call.ReadMatrix("a"), call.ReadMatrix("b"), call.ReadPattern("the mask")});
  const Csr& mask = Sorted(inputs[2], "the mask");
  MaskedProduct(device, Canonical(device, inputs[0]), Canonical(device, inputs[1]), mask,
                MaskedOptionsOf(call), call.WriteTensor({mask.nnz}));
}

template <typename Device>
void MatMulGradients(OpCall& call, const Device& device) {
  const auto inputs = Inspect(
      device, {call.ReadMatrix("a"), call.ReadMatrix("b"), call.ReadMatrix("the gradient")});
  const Csr &a = Sorted(inputs[0], "a"), &b = Sorted(inputs[1], "b");
  void* by_a = call.WriteTensorIfUsed({a.nnz});
  void* by_b = call.WriteTensorIfUsed({b.nnz});
  ProductGradients(device, a, b, Canonical(device, inputs[2]), MaskedOptionsOf(call), by_a, by_b);
}

template <typename Device>
void RepeatMask(OpCall& call, const Device& device) {
  const Csr mask = Sorted(Inspect(device, {call.ReadPattern("the mask")})[0], "the mask");
  const Shape a(call.ReadDims()), b(call.ReadDims());
  call.WritePattern(Repeat(device, mask, CommonBatchDims({a, b, mask.shape})));
}

inline Selection ReadSelection(OpCall& call) {
  const tensorflow::Tensor &top_k = call.ReadTensor(), &threshold = call.ReadTensor();
  if (top_k.dims() != 0) Reject("top_k must be a scalar, not of shape ", DimsText(DimsOf(top_k)));
  if (threshold.dims() != 0) {
    Reject("threshold must be a scalar, not of shape ", DimsText(DimsOf(threshold)));
  }
  return {top_k.scalar<int64_t>()(), call.Attr<bool>("use_threshold")
                                         ? std::optional(threshold.scalar<double>()())
                                         : std::nullopt};
}

template <typename Device>
void SelectedMatMul(OpCall& call, const Device& device) {
  const CsrInput a = call.ReadMatrix("a").input, b = call.ReadMatrix("b").input;
  call.WriteMatrix(
      SelectedSpgemm(device, a, b, SpgemmOptionsOf(call, Algorithm::kAuto), ReadSelection(call)));
}

template <typename Device>
void Select(OpCall& call, const Device& device) {
  const Csr m = CanonicalOf(device, call.ReadMatrix("the matrix"));
  call.WriteMatrix(Select(device, m, ReadSelection(call)));
}

template <typename Device>
void Kron(OpCall& call, const Device& device) {
  const auto inputs = Inspect(device, {call.ReadMatrix("a"), call.ReadMatrix("b")});
  call.WriteMatrix(Kron(device, Sorted(inputs[0], "a"), Sorted(inputs[1], "b")));
}

template <typename Device>
void KronAdjoint(OpCall& call, const Device& device) {
  const tensorflow::Tensor& weights = call.ReadTensor();
  const auto inputs = Inspect(device, {call.ReadMatrix("the other factor"),
                                       call.ReadPattern("the target", CoreDType(weights.dtype()))});
  const Csr& target = Sorted(inputs[1], "the target");
  KronAdjoint(device, weights.data(), weights.NumElements(), Sorted(inputs[0], "the other factor"),
              target, call.Attr<bool>("target_is_left"), call.WriteTensor({target.nnz}));
}

// Sparse by dense

// With the attribute `vectors`, dense tensors lack their last axis, of size 1.
class DenseAxes {
 public:
  explicit DenseAxes(const OpCall& call) : vectors_(call.Attr<bool>("vectors")) {}

  Shape AsShape(std::vector<int64_t> dims) const {
    if (vectors_) dims.push_back(1);
    if (!vectors_ && dims.size() == 1) {
      Reject("a dense operand of unknown rank is a vector, ", DimsText(dims),
             ": trace with its rank, or use matvec");
    }
    return Shape(std::move(dims));
  }

  DenseInput AsInput(const tensorflow::Tensor& tensor) const {
    return {AsShape(DimsOf(tensor)), tensor.data()};
  }

  std::vector<int64_t> AsDims(const Shape& shape) const {
    return {shape.dims().begin(), shape.dims().end() - vectors_};
  }

 private:
  bool vectors_;
};

template <typename Device>
void Spmm(OpCall& call, const Device& device) {
  const DenseAxes axes(call);
  const SpmmOptions options{call.Attr<bool>("transpose_a"), tensorflow::OpDeterminismRequired()};
  const NamedInput a = call.ReadMatrix("a");
  const DenseInput b = axes.AsInput(call.ReadTensor());
  const Shape shape = call.has_input()
                          ? axes.AsShape(call.ReadDims())
                          : ProductShape(a.input.shape, options.transpose_a, b.shape, false);
  Spmm(device, a, b, options, {shape, call.WriteTensor(axes.AsDims(shape))});
}

template <typename Device>
void Sddmm(OpCall& call, const Device& device) {
  const DenseAxes axes(call);
  const tensorflow::Tensor &x = call.ReadTensor(), &y = call.ReadTensor();
  const NamedInput mask = call.ReadPattern("the mask", CoreDType(x.dtype()));
  Sddmm(device, mask, axes.AsInput(x), axes.AsInput(y), call.WriteTensor({mask.input.nnz}));
}

template <typename Device>
void MixedMaskedMatMul(OpCall& call, const Device& device) {
  const NamedInput sparse = call.ReadMatrix("the sparse operand");
  const tensorflow::Tensor& dense = call.ReadTensor();
  const auto inputs = Inspect(device, {sparse, call.ReadPattern("the mask")});
  const Csr& mask = inputs[1].matrix;
  MixedMaskedProduct(device, inputs[0].matrix, {Shape(DimsOf(dense)), dense.data()},
                     call.Attr<bool>("sparse_is_a"), mask,
                     {call.Attr<bool>("transpose_a"), call.Attr<bool>("transpose_b")},
                     call.WriteTensor({mask.nnz}));
}

// Dense by dense

inline DenseArray ReadArray(OpCall& call) {
  const tensorflow::Tensor& tensor = call.ReadTensor();
  return {DimsOf(tensor), tensor.data()};
}

// make_gemms(dtype, allocate) gives the members.
template <typename Device, typename MakeGemms>
void RunGemms(OpCall& call, const Device& device, GemmForm form, MakeGemms make_gemms) {
  const DType dtype = CoreDType(call.context()->input_dtype(0));
  const ResultAllocator allocate = [&](const auto& dims) { return call.WriteTensor(dims); };
  MultiplyGroup(device, {dtype, form, tensorflow::tensor_float_32_execution_enabled(),
                         make_gemms(dtype, allocate)});
}

template <typename Device>
void SegmentMatMul(OpCall& call, const Device& device) {
  const DenseArray x = ReadArray(call);
  const std::vector<int64_t> ptr = call.ReadIntegers("ptr");
  const DenseArray weights = ReadArray(call);
  const bool transpose = call.Attr<bool>("transpose_weights");
  RunGemms(call, device, transpose ? GemmForm::kTransposeB : GemmForm::kPlain,
           [&](DType dtype, const auto& allocate) {
             return SegmentProducts(dtype, x, ptr, weights, transpose, allocate);
           });
}

template <typename Device>
void SegmentOuter(OpCall& call, const Device& device) {
  const DenseArray x = ReadArray(call);
  const std::vector<int64_t> ptr = call.ReadIntegers("ptr");
  const DenseArray y = ReadArray(call);
  RunGemms(call, device, GemmForm::kTransposeA, [&](DType dtype, const auto& allocate) {
    return SegmentOuterProducts(dtype, x, ptr, y, allocate);
  });
}

template <typename Device>
void GroupedMatMul(OpCall& call, const Device& device) {
  std::vector<DenseArray> xs(call.context()->num_outputs()), ys(xs.size());
  for (DenseArray& x : xs) x = ReadArray(call);
  for (DenseArray& y : ys) y = ReadArray(call);
  const auto transpose = call.Attr<std::string>("transpose");
  const GemmForm form = transpose == "xs"   ? GemmForm::kTransposeA
                        : transpose == "ys" ? GemmForm::kTransposeB
                                            : GemmForm::kPlain;
  RunGemms(call, device, form,
           [&](DType, const auto& allocate) { return MemberProducts(xs, ys, form, allocate); });
}

}  // namespace tf_csr_ops::calls
