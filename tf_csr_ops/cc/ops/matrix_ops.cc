// The ops behind CSRMatrix. Their names, arguments and attributes are stored in SavedModels.
//
// A matrix is four tensors, and a pattern is the same without values.
#include <string>
#include <utility>

#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"
#include "tf_csr_ops/cc/ops/shape_functions.h"

namespace tf_csr_ops {
namespace {

constexpr char kAnyValues[] = "T: {half, bfloat16, float, double, complex64, complex128}";
constexpr char kRealValues[] = "T: {half, bfloat16, float, double}";
constexpr char kVariantValues[] = "T: {float, double, complex64, complex128}";

// REGISTER_OP with words for matrices. Each Gives registers the op.
class Op {
 public:
  explicit Op(const char* name) : builder_(name) {}

  Op& Attr(const char* spec) {
    builder_.Attr(spec);
    return *this;
  }

  Op& Input(const std::string& spec) {
    builder_.Input(spec);
    return *this;
  }

  Op& Output(const char* spec) {
    builder_.Output(spec);
    return *this;
  }

  Op& Matrix(const std::string& name) {
    return Indices(name).Input(name + "_values: T").Input(name + "_dense_shape: int32");
  }

  Op& Pattern(const std::string& name) { return Indices(name).Input(name + "_dense_shape: int32"); }

  Op& Selection() {
    return Attr("use_threshold: bool").Input("top_k: int64").Input("threshold: double");
  }

  void Gives(const char* output, tf::OpShapeInferenceFn shape) {
    builder_.Output(output).SetShapeFn(std::move(shape))();
  }

  void GivesMatrix() {
    builder_.Output("row_pointers: int64").Output("col_indices: uint32").Output("values: T");
    Gives("dense_shape: int32", Vectors);
  }

  void GivesPattern() {
    builder_.Output("row_pointers: int64").Output("col_indices: uint32");
    Gives("dense_shape: int32", Vectors);
  }

 private:
  Op& Indices(const std::string& name) {
    return Input(name + "_row_pointers: int64").Input(name + "_col_indices: uint32");
  }

  tf::register_op::OpDefBuilderWrapper builder_;
};

// The headers of cc/core say what each op computes.
[[gnu::constructor]] void RegisterProducts() {
  Op("TfCsrMatMul")
      .Attr(kAnyValues)
      .Attr("transpose_a: bool = false")
      .Attr("transpose_b: bool = false")
      .Attr("algorithm: {'auto', 'eigen', 'cusparse'} = 'auto'")
      .Matrix("a")
      .Matrix("b")
      .GivesMatrix();
  Op("TfCsrMaskedMatMul")
      .Attr(kAnyValues)
      .Attr("transpose_a: bool = false")
      .Attr("transpose_b: bool = false")
      .Matrix("a")
      .Matrix("b")
      .Pattern("mask")
      .Gives("values: T", AsLongAs("mask_col_indices"));
  Op("TfCsrMatMulGradients")
      .Attr(kAnyValues)
      .Attr("transpose_a: bool = false")
      .Attr("transpose_b: bool = false")
      .Matrix("a")
      .Matrix("b")
      .Matrix("grad")
      .Output("by_a: T")
      .Gives("by_b: T", AsLongAs("a_col_indices", "b_col_indices"));
  Op("TfCsrRepeatMask")
      .Pattern("mask")
      .Input("a_dense_shape: int32")
      .Input("b_dense_shape: int32")
      .GivesPattern();
  Op("TfCsrSelectedMatMul")
      .Attr(kRealValues)
      .Attr("transpose_a: bool = false")
      .Attr("transpose_b: bool = false")
      .Matrix("a")
      .Matrix("b")
      .Selection()
      .GivesMatrix();
  Op("TfCsrSelect").Attr(kRealValues).Matrix("m").Selection().GivesMatrix();

  Op("TfCsrKron").Attr(kAnyValues).Matrix("a").Matrix("b").GivesMatrix();
  Op("TfCsrKronAdjoint")
      .Attr(kAnyValues)
      .Attr("target_is_left: bool")
      .Input("weights: T")
      .Matrix("other")
      .Pattern("target")
      .Gives("values: T", AsLongAs("target_col_indices"));

  // With `vectors`, the dense arguments and results lack their last axis, of size 1.
  Op("TfCsrSpmm")
      .Attr(kAnyValues)
      .Attr("transpose_a: bool = false")
      .Attr("vectors: bool = false")
      .Matrix("a")
      .Input("b: T")
      .Gives("product: T", tf::shape_inference::UnknownShape);
  // Summed over the batch axes that `shape` lacks.
  Op("TfCsrSpmmToShape")
      .Attr(kAnyValues)
      .Attr("transpose_a: bool = false")
      .Attr("vectors: bool = false")
      .Matrix("a")
      .Input("b: T")
      .Input("shape: int32")
      .Gives("product: T", DenseOfGivenShape);
  // x times the transpose of y.
  Op("TfCsrSddmm")
      .Attr(kAnyValues)
      .Attr("vectors: bool = false")
      .Input("x: T")
      .Input("y: T")
      .Pattern("mask")
      .Gives("values: T", AsLongAs("mask_col_indices"));
  Op("TfCsrMixedMaskedMatMul")
      .Attr(kAnyValues)
      .Attr("sparse_is_a: bool")
      .Attr("transpose_a: bool = false")
      .Attr("transpose_b: bool = false")
      .Matrix("m")
      .Input("dense: T")
      .Pattern("mask")
      .Gives("values: T", AsLongAs("mask_col_indices"));

  Op("TfCsrSegmentMatMul")
      .Attr(kAnyValues)
      .Attr("Tindices: {int32, int64}")
      .Attr("transpose_weights: bool = false")
      .Input("x: T")
      .Input("ptr: Tindices")
      .Input("weights: T")
      .Gives("product: T", SegmentProductShape);
  Op("TfCsrSegmentOuter")
      .Attr(kAnyValues)
      .Attr("Tindices: {int32, int64}")
      .Input("x: T")
      .Input("ptr: Tindices")
      .Input("y: T")
      .Gives("products: T", SegmentOuterShape);
  Op("TfCsrGroupedMatMul")
      .Attr(kAnyValues)
      .Attr("N: int >= 1")
      .Attr("transpose: {'none', 'xs', 'ys'} = 'none'")
      .Input("xs: N * T")
      .Input("ys: N * T")
      .Gives("products: N * T", MemberProductShapes);
}

[[gnu::constructor]] void RegisterMatrixOps() {
  Op("TfCsrFromCsr")
      .Attr(kAnyValues)
      .Attr("Tindices: {uint32, int64}")
      .Input("m_row_pointers: int64")
      .Input("m_col_indices: Tindices")
      .Input("m_values: T")
      .Input("shape: int64")
      .GivesMatrix();
  Op("TfCsrFromCoo")
      .Attr(kAnyValues)
      .Input("indices: int64")
      .Input("m_values: T")
      .Input("shape: int64")
      .GivesMatrix();
  // Only older SavedModels set `keep_zeros`.
  Op("TfCsrFromDense")
      .Attr(kAnyValues)
      .Attr("keep_zeros: bool = false")
      .Input("dense: T")
      .GivesMatrix();

  Op("TfCsrAdd").Attr(kAnyValues).Matrix("a").Matrix("b").GivesMatrix();
  Op("TfCsrPrune").Attr(kAnyValues).Matrix("m").GivesMatrix();
  Op("TfCsrTranspose").Attr(kAnyValues).Matrix("m").GivesMatrix();

  Op("TfCsrIndices").Pattern("m").Gives("indices: int64", IndexPerEntry);
  Op("TfCsrGather")
      .Attr(kAnyValues)
      .Matrix("m")
      .Input("indices: int64")
      .Gives("values: T", AsLongAs("indices"));
  Op("TfCsrSample")
      .Attr(kAnyValues)
      .Matrix("m")
      .Pattern("pattern")
      .Gives("values: T", AsLongAs("pattern_col_indices"));
  Op("TfCsrSpread")
      .Attr(kAnyValues)
      .Input("dense: T")
      .Pattern("pattern")
      .Gives("values: T", AsLongAs("pattern_col_indices"));
  Op("TfCsrReduce")
      .Attr(kAnyValues)
      .Matrix("m")
      .Input("shape: int32")
      .Gives("dense: T", DenseOfGivenShape);

  // Passes a shape on if it fits `static_shape`, where -1 stands for any size.
  Op("TfCsrCheckShape")
      .Attr("static_shape: list(int)")
      .Input("shape: int32")
      .Gives("dense_shape: int32", tf::shape_inference::UnchangedShape);
  // Passes values on if there is one for each column index.
  Op("TfCsrCheckValues")
      .Attr(kAnyValues)
      .Input("new_values: T")
      .Input("col_indices: uint32")
      .Gives("values: T", Vectors);

  Op("TfCsrFromVariant").Attr(kVariantValues).Input("variant: variant").GivesMatrix();
  Op("TfCsrToVariant")
      .Attr(kVariantValues)
      .Attr("static_shape: shape = { unknown_rank: true }")
      .Matrix("m")
      .Gives("variant: variant", VariantOfStaticShape);
  // TfCsrSample on the pattern of `like`, in its stored order, as a variant.
  Op("TfCsrSampleToVariant")
      .Attr(kVariantValues)
      .Input("like: variant")
      .Matrix("m")
      .Gives("variant: variant", VariantLikeFirstInput);
}

}  // namespace
}  // namespace tf_csr_ops
