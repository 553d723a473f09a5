// Many dense products of different shapes, as one operation.
#pragma once

#include <cstdint>
#include <vector>

#include "tf_csr_ops/cc/core/base/dense.h"
#include "tf_csr_ops/cc/core/base/scalar.h"
#include "tf_csr_ops/cc/core/base/shape.h"

namespace tf_csr_ops {

// The three forms are each other's gradients.
enum class GemmForm { kPlain, kTransposeA, kTransposeB };

// c = a b, for row-major matrices. The sizes are those after a transpose.
struct Gemm {
  const void *a, *b;
  void* c;
  int32_t rows, depth, cols;
  int32_t a_stride, b_stride;  // Between rows as they are stored. That of c is `cols`.
  bool c_holds_sums;           // Its type is Sum<T>, not T.
};

struct GemmGroup {
  DType dtype;
  GemmForm form;
  // Whether a GPU may round float32 operands to TF32, for its tensor cores.
  bool allow_tf32;
  std::vector<Gemm> members;
};

// What one thread or block takes of a result.
struct GemmTile {
  int32_t rows, cols;

  int64_t CountIn(const Gemm& gemm) const {
    return CeilDiv<int64_t>(gemm.rows, rows) * CeilDiv<int64_t>(gemm.cols, cols);
  }
};

// The groups of the three ops follow. For each, a function rejects arguments that do not fit, names
// the segment or member at fault, and gives the result's shape. A second one then lists the
// members. Segment i of an array is its rows from ptr[i] to ptr[i + 1].

// Segment i of `x`, times weights[i] or its transpose.
Dims SegmentProductDims(const Dims& x, const std::vector<int64_t>& ptr, const Dims& weights,
                        bool transpose_weights);
std::vector<Gemm> SegmentProducts(DType dtype, const TensorView& x, const std::vector<int64_t>& ptr,
                                  const TensorView& weights, bool transpose_weights, void* result);

// For each segment, the transpose of its rows of `x` times its rows of `y`.
Dims SegmentOuterDims(const Dims& x, const std::vector<int64_t>& ptr, const Dims& y);
std::vector<Gemm> SegmentOuterProducts(DType dtype, const TensorView& x,
                                       const std::vector<int64_t>& ptr, const TensorView& y,
                                       void* result);

// One product of two matrices, which is the given member of a group.
Dims MemberProductDims(const Dims& x, const Dims& y, GemmForm form, size_t member);
Gemm MemberProduct(const TensorView& x, const TensorView& y, GemmForm form, void* result);

// Sums are in a fixed order, for any number of threads.
template <typename Device>
void MultiplyGroup(const Device& device, const GemmGroup& group);

}  // namespace tf_csr_ops
