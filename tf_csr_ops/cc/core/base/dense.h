// Views of dense arrays, all of which are row-major.
#pragma once

#include <cstdint>
#include <functional>
#include <numeric>

#include "tf_csr_ops/cc/core/base/shape.h"

namespace tf_csr_ops {

// An array of any rank.
struct TensorView {
  int64_t size() const {
    return std::accumulate(dims.begin(), dims.end(), uint64_t{1}, std::multiplies<>());
  }

  Dims dims;
  const void* data;
};

// These two are batches of matrices, with the dtype of the operation's values.
struct DenseInput {
  Shape shape;
  const void* elements;
};

struct DenseOutput {
  Shape shape;
  void* elements;
};

}  // namespace tf_csr_ops
