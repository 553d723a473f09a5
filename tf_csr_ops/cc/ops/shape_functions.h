// What TensorFlow can tell of an op's outputs while it traces, when sizes may still be unknown.
// Most static shapes are inferred in Python, where CSRMatrix keeps them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/shape_inference.h"
#include "tf_csr_ops/cc/core/api/signature.h"

namespace tf_csr_ops {

namespace tf = tensorflow;
using tf::shape_inference::InferenceContext;
using tf::shape_inference::ShapeHandle;

// Makes each output a vector, whose length is known if the signature ties it to an input.
inline absl::Status Vectors(InferenceContext* c, const std::vector<api::TensorSpec>& outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    tf::shape_inference::DimensionHandle length = c->UnknownDim();
    if (!outputs[i].as_long_as.empty()) {
      std::vector<ShapeHandle> shapes;
      TF_RETURN_IF_ERROR(c->input(outputs[i].as_long_as, &shapes));
      ShapeHandle shape;
      TF_RETURN_IF_ERROR(c->WithRankAtLeast(shapes[0], 1, &shape));
      length = c->Dim(shape, 0);
    }
    c->set_output(i, c->Vector(length));
  }
  return absl::OkStatus();
}

// TensorFlow's CSR ops refuse a variant that does not carry its shape and dtype.
inline absl::Status VariantOfStaticShape(InferenceContext* c) {
  tf::PartialTensorShape static_shape;
  tf::DataType dtype;
  ShapeHandle shape;
  TF_RETURN_IF_ERROR(c->GetAttr("static_shape", &static_shape));
  TF_RETURN_IF_ERROR(c->GetAttr("T", &dtype));
  TF_RETURN_IF_ERROR(c->MakeShapeFromPartialTensorShape(static_shape, &shape));
  c->set_output_handle_shapes_and_types(0, {{shape, dtype}});
  return tf::shape_inference::ScalarShape(c);
}

inline absl::Status VariantLikeFirstInput(InferenceContext* c) {
  if (const auto* data = c->input_handle_shapes_and_types(0)) {
    c->set_output_handle_shapes_and_types(0, *data);
  }
  return tf::shape_inference::ScalarShape(c);
}

inline absl::Status DenseOfGivenShape(InferenceContext* c) {
  ShapeHandle shape;
  TF_RETURN_IF_ERROR(c->MakeShapeFromShapeTensor(c->num_inputs() - 1, &shape));
  c->set_output(0, shape);
  return absl::OkStatus();
}

inline absl::Status IndexPerEntry(InferenceContext* c) {
  c->set_output(0, c->Matrix(c->NumElements(c->input(1)), c->NumElements(c->input(2))));
  return absl::OkStatus();
}

// Unknown if the input has another rank, which the kernel then reports.
inline tf::shape_inference::DimensionHandle DimOf(InferenceContext* c, int input, int rank,
                                                  int axis) {
  return c->Rank(c->input(input)) == rank ? c->Dim(c->input(input), axis) : c->UnknownDim();
}

inline absl::Status SegmentProductShape(InferenceContext* c) {
  bool transpose;
  TF_RETURN_IF_ERROR(c->GetAttr("transpose_weights", &transpose));
  c->set_output(0, c->Matrix(DimOf(c, 0, 2, 0), DimOf(c, 2, 3, transpose ? 1 : 2)));
  return absl::OkStatus();
}

inline absl::Status SegmentOuterShape(InferenceContext* c) {
  tf::shape_inference::DimensionHandle segments;
  TF_RETURN_IF_ERROR(c->Subtract(DimOf(c, 1, 1, 0), 1, &segments));
  c->set_output(0, c->MakeShape({segments, DimOf(c, 0, 2, 1), DimOf(c, 2, 2, 1)}));
  return absl::OkStatus();
}

inline absl::Status MemberProductShapes(InferenceContext* c) {
  std::string transpose;
  TF_RETURN_IF_ERROR(c->GetAttr("transpose", &transpose));
  for (int i = 0; i < c->num_outputs(); ++i) {
    c->set_output(i, c->Matrix(DimOf(c, i, 2, transpose == "xs" ? 1 : 0),
                               DimOf(c, c->num_outputs() + i, 2, transpose == "ys" ? 0 : 1)));
  }
  return absl::OkStatus();
}

// Gives the outputs the shapes of these inputs, and leaves any further ones unknown.
inline tf::OpShapeInferenceFn LikeInputs(std::vector<std::string> names) {
  return [names](InferenceContext* c) {
    TF_RETURN_IF_ERROR(tf::shape_inference::UnknownShape(c));
    for (size_t i = 0; i < names.size(); ++i) {
      std::vector<ShapeHandle> shapes;
      TF_RETURN_IF_ERROR(c->input(names[i], &shapes));
      c->set_output(i, shapes[0]);
    }
    return absl::OkStatus();
  };
}

// An op is listed here only if it has an output that is not a vector, or a more exact rule.
inline tf::OpShapeInferenceFn ShapeFunction(const api::Signature& op) {
  const std::map<std::string, tf::OpShapeInferenceFn> special = {
      {"TfCsrAttention", tf::shape_inference::UnknownShape},
      {"TfCsrAttentionGradients", LikeInputs({"query", "key", "value"})},
      {"TfCsrCheckShape", tf::shape_inference::UnchangedShape},
      {"TfCsrDiagonal", tf::shape_inference::UnknownShape},
      {"TfCsrDropoutFactors", LikeInputs({"like"})},
      {"TfCsrGroupedMatMul", MemberProductShapes},
      {"TfCsrIndices", IndexPerEntry},
      {"TfCsrLargestEntries", DenseOfGivenShape},
      {"TfCsrMatMulToDense", DenseOfGivenShape},
      {"TfCsrReduce", DenseOfGivenShape},
      {"TfCsrSampleToVariant", VariantLikeFirstInput},
      {"TfCsrSegmentMatMul", SegmentProductShape},
      {"TfCsrSegmentOuter", SegmentOuterShape},
      {"TfCsrSpmm", tf::shape_inference::UnknownShape},
      {"TfCsrSpmmGradientAtWinners", LikeInputs({"b"})},
      {"TfCsrSpmmToShape", DenseOfGivenShape},
      {"TfCsrSpmmWinners", LikeInputs({"product", "product"})},
      {"TfCsrTake", LikeInputs({"positions"})},
      {"TfCsrTakeAdjoint", DenseOfGivenShape},
      {"TfCsrToVariant", VariantOfStaticShape},
  };
  if (const auto found = special.find(op.name()); found != special.end()) return found->second;
  return [outputs = op.outputs()](InferenceContext* c) { return Vectors(c, outputs); };
}

}  // namespace tf_csr_ops
