// The address arithmetic between a matrix and a dense array, which Spread and Reduce share.
#pragma once

#include <cstdint>
#include <vector>

#include "tf_csr_ops/cc/core/base/csr.h"
#include "tf_csr_ops/cc/core/base/host_device.h"
#include "tf_csr_ops/cc/core/base/shape.h"

namespace tf_csr_ops {

// Where the entries of a matrix fall in a row-major dense array that broadcasts to its shape.
class DenseLayout {
 public:
  // Rejects `dims` that do not broadcast to `shape`, or that would widen it.
  DenseLayout(const Dims& dims, const Shape& shape);

  int64_t size() const { return size_; }
  // Whether each position in the matrix has an element of its own.
  bool is_full() const { return is_full_; }
  // Whether each element stands for a run of whole tall rows, and the elements are in the order of
  // those runs. The entries of an element are then next to each other already.
  bool follows_rows() const { return follows_rows_; }

  // Whether all rows of a member fall on the same elements.
  bool sums_rows() const { return strides_[rank_ - 2] == 0; }
  // How far apart the elements of two adjacent columns are, which is 0 or 1.
  int64_t col_stride() const { return strides_[rank_ - 1]; }

  TF_CSR_HOST_DEVICE int64_t Offset(uint32_t tall_row, int32_t col) const {
    int64_t offset = col * strides_[rank_ - 1];
    for (int axis = rank_ - 2; axis > 0; --axis) {
      offset += tall_row % sizes_[axis] * strides_[axis];
      tall_row /= sizes_[axis];
    }
    return offset + tall_row * strides_[0];
  }

 private:
  int rank_;
  uint32_t sizes_[kMaxRank] = {};
  int64_t strides_[kMaxRank] = {};
  int64_t size_ = 1;
  bool is_full_ = true, follows_rows_ = true;
};

}  // namespace tf_csr_ops
