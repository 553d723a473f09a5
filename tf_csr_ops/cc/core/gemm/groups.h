// The GemmGroups of segment and grouped products. Each function rejects arguments that do not fit,
// and names the segment or member at fault.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "tf_csr_ops/cc/core/gemm/gemm.h"

namespace tf_csr_ops {

// Row-major.
struct DenseArray {
  std::vector<int64_t> dims;
  const void* elements;
};

// Gives room for each result in turn.
using ResultAllocator = std::function<void*(const std::vector<int64_t>& dims)>;

// The rows of `x` from ptr[i] to ptr[i + 1], times weights[i] or its transpose.
std::vector<Gemm> SegmentProducts(DType dtype, const DenseArray& x, const std::vector<int64_t>& ptr,
                                  const DenseArray& weights, bool transpose_weights,
                                  const ResultAllocator& allocate);

// For each segment, the transpose of its rows of `x` times its rows of `y`.
std::vector<Gemm> SegmentOuterProducts(DType dtype, const DenseArray& x,
                                       const std::vector<int64_t>& ptr, const DenseArray& y,
                                       const ResultAllocator& allocate);

std::vector<Gemm> MemberProducts(const std::vector<DenseArray>& xs,
                                 const std::vector<DenseArray>& ys, GemmForm form,
                                 const ResultAllocator& allocate);

}  // namespace tf_csr_ops
