// Many dense products of different shapes, as one operation. The products of one op are a
// GemmGroup, and each is a member of it. Each result is cut into *tiles*, rectangles that one
// thread of the CPU or one block of the GPU forms. The arithmetic is always the ordinary one.
#pragma once

#include <cstdint>
#include <vector>

#include "tf_csr_ops/cc/core/base/dense.h"
#include "tf_csr_ops/cc/core/base/scalar.h"
#include "tf_csr_ops/cc/core/base/shape.h"

namespace tf_csr_ops {

// Which operand is stored transposed. The gradients of each form are products of these forms again.
enum class GemmForm { kPlain, kTransposeA, kTransposeB };

// One product c = a b of row-major matrices.
struct Gemm {
  const void *a, *b;
  void* c;
  // After any transpose, a is [rows, depth] and b is [depth, cols].
  int32_t rows, depth, cols;
  // The elements from one stored row to the next. For c, that is always `cols`.
  int32_t a_stride, b_stride;
  // Whether c has type Sum<T> instead of T, as the result of a slice does (see split_k.h).
  bool c_holds_sums;
};

struct GemmGroup {
  DType dtype;
  GemmForm form;
  // Whether a GPU may round float32 operands to TF32, for its tensor cores.
  bool allow_tf32;
  std::vector<Gemm> members;
};

// The size of a tile. Those at the edges of a result may be cut short.
struct GemmTile {
  int32_t rows, cols;

  int64_t CountIn(const Gemm& gemm) const {
    return CeilDiv<int64_t>(gemm.rows, rows) * CeilDiv<int64_t>(gemm.cols, cols);
  }
};

// Each of the three ops has two functions below. The first gives the result's shape, or rejects
// shapes that do not fit. The second takes arguments that have passed, and lists the products.
// Segment i of an array is its rows [ptr[i], ptr[i + 1]), and the second function rejects a `ptr`
// that does not ascend from 0 to the number of rows. Messages name the segment or member at fault.

// Segment i of `x`, times weights[i] or its transpose.
Dims SegmentProductDims(const Dims& x, int64_t ptr_length, const Dims& weights,
                        bool transpose_weights);
std::vector<Gemm> SegmentProducts(DType dtype, const TensorView& x, const std::vector<int64_t>& ptr,
                                  const TensorView& weights, bool transpose_weights, void* result);

// For each segment, the transpose of its rows of `x` times its rows of `y`.
Dims SegmentOuterDims(const Dims& x, int64_t ptr_length, const Dims& y);
std::vector<Gemm> SegmentOuterProducts(DType dtype, const TensorView& x,
                                       const std::vector<int64_t>& ptr, const TensorView& y,
                                       void* result);

// One product of two matrices. `member` is its index in the group, for messages.
Dims MemberProductDims(const Dims& x, const Dims& y, GemmForm form, size_t member);
Gemm MemberProduct(const TensorView& x, const TensorView& y, GemmForm form, void* result);

// Writes the result of every member. One of depth zero gives zeros. Sums are in a fixed order,
// which does not depend on the number of threads.
template <typename Device>
void MultiplyGroup(const Device& device, const GemmGroup& group);

}  // namespace tf_csr_ops
