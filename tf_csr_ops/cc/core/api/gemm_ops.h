// The ops of gemm/gemm.h.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "tf_csr_ops/cc/core/api/outputs.h"
#include "tf_csr_ops/cc/core/gemm/gemm.h"

namespace tf_csr_ops::api {

template <typename Device>
void MultiplyMembers(const Device& device, const Inputs& in, GemmForm form,
                     std::vector<Gemm> members) {
  MultiplyGroup(device, {in.dtype(), form, in.settings().allow_tf32, std::move(members)});
}

struct SegmentMatMulOp {
  static Signature Declare() {
    return Signature("TfCsrSegmentMatMul")
        .IndexTypes({ElementType::kInt32, ElementType::kInt64})
        .Flag("transpose_weights")
        .Input("x")
        .HostInput("ptr", ElementType::kIndex)
        .Input("weights")
        .GivesDense("product");
  }

  const Inputs& in;
  bool transpose = in.Flag("transpose_weights");
  const TensorView &x = in.Tensor("x"), &weights = in.Tensor("weights");

  OutputShapes Check() const {
    return {SegmentProductDims(x.dims, in.Length("ptr"), weights.dims, transpose)};
  }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    MultiplyMembers(device, in, transpose ? GemmForm::kTransposeB : GemmForm::kPlain,
                    SegmentProducts(in.dtype(), x, in.Integers("ptr"), weights, transpose,
                                    out.Allocate("product")));
  }
};

struct SegmentOuterOp {
  static Signature Declare() {
    return Signature("TfCsrSegmentOuter")
        .IndexTypes({ElementType::kInt32, ElementType::kInt64})
        .Input("x")
        .HostInput("ptr", ElementType::kIndex)
        .Input("y")
        .GivesDense("products");
  }

  const Inputs& in;
  const TensorView &x = in.Tensor("x"), &y = in.Tensor("y");

  OutputShapes Check() const { return {SegmentOuterDims(x.dims, in.Length("ptr"), y.dims)}; }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    MultiplyMembers(
        device, in, GemmForm::kTransposeA,
        SegmentOuterProducts(in.dtype(), x, in.Integers("ptr"), y, out.Allocate("products")));
  }
};

struct GroupedMatMulOp {
  static Signature Declare() {
    return Signature("TfCsrGroupedMatMul")
        .TakesAndGivesLists()
        .Choice("transpose", {"none", "xs", "ys"})
        .Input("xs")
        .Input("ys")
        .GivesDense("products");
  }

  const Inputs& in;
  const std::string& transpose = in.Attribute<std::string>("transpose");
  GemmForm form = transpose == "xs"   ? GemmForm::kTransposeA
                  : transpose == "ys" ? GemmForm::kTransposeB
                                      : GemmForm::kPlain;

  OutputShapes Check() const {
    OutputShapes shapes;
    for (int i = 0; i < in.list_length(); ++i) {
      shapes.dims.push_back(
          MemberProductDims(in.Tensor("xs", i).dims, in.Tensor("ys", i).dims, form, i));
    }
    return shapes;
  }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    std::vector<Gemm> members;
    for (int i = 0; i < in.list_length(); ++i) {
      members.push_back(
          MemberProduct(in.Tensor("xs", i), in.Tensor("ys", i), form, out.Allocate("products", i)));
    }
    MultiplyMembers(device, in, form, std::move(members));
  }
};

}  // namespace tf_csr_ops::api
