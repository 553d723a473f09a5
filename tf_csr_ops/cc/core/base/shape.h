// Shapes of batched matrices, and the rules by which they combine.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <limits>
#include <ostream>
#include <string>
#include <vector>

#include "tf_csr_ops/cc/core/base/host_device.h"

namespace tf_csr_ops {

// The size of an array along each of its axes.
using Dims = std::vector<int64_t>;

// Bounds each dimension, the number of batch members, and the rows of all members together.
inline constexpr int64_t kMaxDimension = std::numeric_limits<int32_t>::max();
inline constexpr int kMaxBatchAxes = 8;
inline constexpr int kMaxRank = kMaxBatchAxes + 2;

// The shape [batch axes..., rows, cols]. Each matrix of a batch is a *member*. A batch is stored as
// one tall matrix, with its members one below the other in row-major order. A *tall row* is a row
// of that matrix.
class Shape {
 public:
  // Rejects dimensions that are negative or beyond the limits above.
  explicit Shape(Dims dims);
  Shape(Dims batch_dims, int64_t rows, int64_t cols);

  const Dims& dims() const { return dims_; }
  Dims batch_dims() const { return {dims_.begin(), dims_.end() - 2}; }
  int64_t rank() const { return dims_.size(); }
  int32_t members() const { return members_; }
  int32_t rows() const { return dims_[dims_.size() - 2]; }
  int32_t cols() const { return dims_.back(); }
  int32_t tall_rows() const { return members_ * rows(); }

  Shape Transposed() const { return Shape(batch_dims(), cols(), rows()); }

 private:
  Dims dims_;
  int32_t members_;
};

// The number of elements. Rejects a negative dimension, and a number that does not fit 63 bits.
int64_t CheckedSize(const Dims& dims);

// As in "[2,3]".
std::string DimsText(const Dims& dims);
std::ostream& operator<<(std::ostream& out, const Shape& shape);

// The number of positions on one diagonal of a member. A diagonal's *offset* is column minus row.
inline int64_t DiagonalLength(const Shape& shape, int64_t offset) {
  const int64_t rows = shape.rows(), cols = shape.cols();
  if (offset < -rows || offset > cols) return 0;
  return std::min({rows, cols, rows + offset, cols - offset});
}

// Calls visit(member, first_row, end_row) on each member's share of the tall rows [begin, end), so
// that a loop over rows need not divide to find its member.
template <typename Visit>
void ForEachMemberRun(int32_t begin, int32_t end, int32_t rows, Visit visit) {
  if (begin == end) return;
  for (int32_t member = begin / rows; member * rows < end; ++member) {
    visit(member, std::max(begin - member * rows, 0), std::min(end - member * rows, rows));
  }
}

// Batch axes broadcast as in numpy.matmul. Rejects shapes that do not multiply.
Shape ProductShape(const Shape& a, bool transpose_a, const Shape& b, bool transpose_b);

// Rejects batch axes that do not broadcast. It takes references because copying a Shape allocates,
// which would show in the time of a small op.
Dims CommonBatchDims(std::initializer_list<std::reference_wrapper<const Shape>> shapes);

// Maps a member of a product to the members of the two operands that it comes from.
class Broadcast {
 public:
  struct Members {
    int32_t a, b;
  };

  // The batch axes must be compatible.
  Broadcast(const Shape& a, const Shape& b) : Broadcast(a, b, CommonBatchDims({a, b})) {}
  // Maps the members of a batch of shape `batch_dims` instead. Along an axis where that has size 1,
  // both operands are read at index 0.
  Broadcast(const Shape& a, const Shape& b, const Dims& batch_dims);

  TF_CSR_HOST_DEVICE Members operator()(int32_t member) const {
    Members source{0, 0};
#ifdef __CUDA_ARCH__
#pragma unroll 1  // Several batch axes are rare, and each division is a long run of instructions.
#endif
    for (int i = 0; i < outermost_; ++i) {
      const int32_t index = member % axes_[i].size;
      member /= axes_[i].size;
      source.a += index * axes_[i].a_stride;
      source.b += index * axes_[i].b_stride;
    }
    return {source.a + member * axes_[outermost_].a_stride,
            source.b + member * axes_[outermost_].b_stride};
  }

 private:
  struct Axis {
    int32_t size;
    int32_t a_stride, b_stride;  // In members. It is 0 for an operand that is broadcast.
  };

  Axis axes_[kMaxBatchAxes] = {};  // Innermost first.
  int outermost_ = 0;
};

// Tells which members of `a` and `b` a member of `own` meets when all three broadcast. If `own`
// lacks some batch axes, each of its members is used once for every index along them. Each such use
// is a *repeat*. For example, a single matrix beside a batch of 8 has 8 repeats.
class Pairing {
 public:
  // Rejects batch axes that do not broadcast.
  Pairing(const Shape& own, const Shape& a, const Shape& b);

  TF_CSR_HOST_DEVICE int32_t repeats() const { return repeats_; }

  TF_CSR_HOST_DEVICE Broadcast::Members operator()(int32_t member, int32_t repeat) const {
    const Broadcast::Members first = by_member_(member), offset = by_repeat_(repeat);
    return {first.a + offset.a, first.b + offset.b};
  }

 private:
  Pairing(const Shape& own, const Shape& a, const Shape& b, const Shape& lacking);

  Broadcast by_member_, by_repeat_;
  int32_t repeats_;
};

}  // namespace tf_csr_ops
