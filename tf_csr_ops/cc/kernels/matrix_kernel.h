// The one OpKernel behind all the ops in cc/ops, and its registration.
#pragma once

#include <map>
#include <string>
#include <type_traits>
#include <vector>

#include "tensorflow/core/framework/kernel_def_builder.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tf_csr_ops/cc/kernels/context.h"
#include "tf_csr_ops/cc/kernels/matrix_calls.h"
#include "tf_csr_ops/cc/kernels/product_calls.h"

namespace tf_csr_ops {

// `make_device` gives the core's Device.
template <auto make_device>
class MatrixKernel : public tensorflow::OpKernel {
 public:
  explicit MatrixKernel(tensorflow::OpKernelConstruction* construction)
      : OpKernel(construction), run_(Ops().at(type_string()).run) {}

  void Compute(tensorflow::OpKernelContext* context) override {
    RunOp(context, [&] {
      OpCall call(context);
      run_(call, make_device(context));
    });
  }

  static void RegisterAll(const char* device_type, KernelFactory create) {
    for (const auto& [name, op] : Ops()) {
      tensorflow::KernelDefBuilder definition(name.c_str());
      definition.Device(device_type);
      for (const char* argument : op.on_host) definition.HostMemory(argument);
      tensorflow::kernel_factory::OpKernelRegistrar(definition.Build(), "tf_csr_ops::MatrixKernel",
                                                    create);
    }
  }

 private:
  using Device = std::invoke_result_t<decltype(make_device), tensorflow::OpKernelContext*>;
  using Run = void (*)(OpCall&, const Device&);

  struct Op {
    Run run;
    std::vector<const char*> on_host;  // Arguments.
  };

  static const std::map<std::string, Op>& Ops() {
    constexpr const char *kA = "a_dense_shape", *kB = "b_dense_shape", *kM = "m_dense_shape";
    constexpr const char *kMask = "mask_dense_shape", *kPattern = "pattern_dense_shape";
    constexpr const char *kGiven = "shape", *kResult = "dense_shape";
    static const auto* ops = new std::map<std::string, Op>{
        {"TfCsrMatMul", {calls::MatMul, {kA, kB, kResult}}},
        {"TfCsrMaskedMatMul", {calls::MaskedMatMul, {kA, kB, kMask}}},
        {"TfCsrMatMulGradients", {calls::MatMulGradients, {kA, kB, "grad_dense_shape"}}},
        {"TfCsrRepeatMask", {calls::RepeatMask, {kA, kB, kMask, kResult}}},
        {"TfCsrSelectedMatMul", {calls::SelectedMatMul, {kA, kB, "top_k", "threshold", kResult}}},
        {"TfCsrSelect", {calls::Select, {kM, "top_k", "threshold", kResult}}},
        {"TfCsrKron", {calls::Kron, {kA, kB, kResult}}},
        {"TfCsrKronAdjoint", {calls::KronAdjoint, {"other_dense_shape", "target_dense_shape"}}},
        {"TfCsrSpmm", {calls::Spmm, {kA}}},
        {"TfCsrSpmmToShape", {calls::Spmm, {kA, kGiven}}},
        {"TfCsrSddmm", {calls::Sddmm, {kMask}}},
        {"TfCsrMixedMaskedMatMul", {calls::MixedMaskedMatMul, {kM, kMask}}},
        {"TfCsrSegmentMatMul", {calls::SegmentMatMul, {"ptr"}}},
        {"TfCsrSegmentOuter", {calls::SegmentOuter, {"ptr"}}},
        {"TfCsrGroupedMatMul", {calls::GroupedMatMul, {}}},
        {"TfCsrFromCsr", {calls::FromCsr, {kGiven, kResult}}},
        {"TfCsrFromCoo", {calls::FromCoo, {kGiven, kResult}}},
        {"TfCsrFromDense", {calls::FromDense, {kResult}}},
        {"TfCsrAdd", {calls::Add, {kA, kB, kResult}}},
        {"TfCsrPrune", {calls::Prune, {kM, kResult}}},
        {"TfCsrTranspose", {calls::Transpose, {kM, kResult}}},
        {"TfCsrIndices", {calls::Indices, {kM}}},
        {"TfCsrGather", {calls::Gather, {kM}}},
        {"TfCsrSample", {calls::Sample, {kM, kPattern}}},
        {"TfCsrSpread", {calls::Spread, {kPattern}}},
        {"TfCsrReduce", {calls::Reduce, {kM, kGiven}}},
        {"TfCsrCheckShape", {calls::CheckShape, {kGiven, kResult}}},
        {"TfCsrCheckValues", {calls::CheckValues, {}}},
        {"TfCsrFromVariant", {calls::FromVariant, {kResult}}},
        {"TfCsrToVariant", {calls::ToVariant, {kM}}},
        {"TfCsrSampleToVariant", {calls::SampleToVariant, {kM}}},
    };
    return *ops;
  }

  Run run_;
};

}  // namespace tf_csr_ops
