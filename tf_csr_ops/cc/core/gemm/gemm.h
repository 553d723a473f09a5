// Many dense products of different shapes, as one operation.
#pragma once

#include <cstdint>
#include <vector>

#include "tf_csr_ops/cc/core/base/scalar.h"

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

// Sums are in a fixed order, for any number of threads.
template <typename Device>
void MultiplyGroup(const Device& device, const GemmGroup& group);

}  // namespace tf_csr_ops
