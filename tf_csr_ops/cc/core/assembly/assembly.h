// Putting a matrix together: from other matrices, from diagonals, or from one with padding.
//
// All are written once for both devices. The size of each result follows from those of the
// arguments, so a GPU waits only to validate. A result may share arrays with an argument, and bare
// pointers are in the device's memory.
#pragma once

#include <cstdint>
#include <vector>

#include "tf_csr_ops/cc/core/base/csr.h"

namespace tf_csr_ops {

// Joining

// Where each matrix lies after the one before it.
struct Joint {
  // `axes` are those along which the matrices follow each other, and count from the end if they are
  // negative. They are one axis, or the last two for a block diagonal, or none for a new first
  // axis. Rejects any others, and shapes that differ along another axis.
  Joint(const std::vector<UncheckedCsr>& parts, const Dims& axes);

  static constexpr int kNone = -1;

  Shape shape;           // That of the result.
  int row_axis = kNone;  // The one of `axes` that is not the columns' axis.
  bool adds_columns = false;
};

// The matrices have one dtype. Rejects one that is not canonical.
template <typename Device>
CanonicalCsr Join(const Device& device, const std::vector<UncheckedCsr>& parts, const Joint& joint);

// Diagonals

// The number of positions on all these diagonals of one member. Rejects offsets that do not ascend
// strictly, or that lie outside the shape.
int64_t DiagonalEntries(const Shape& shape, const Dims& offsets);

// A matrix that stores those diagonals. `values` has each member's diagonals one after the other.
template <typename Device>
CanonicalCsr FromDiagonals(const Device& device, const Shape& shape, DType dtype,
                           const Dims& offsets, const void* values);

// Padding

// Rejects a padded shape or number of entries that is less than the matrix's own, and more added
// entries than the added rows can hold.
void CheckPadding(const Shape& shape, int64_t nnz, const Shape& padded, int64_t padded_nnz);

// Lengthens each axis at its end, and stores zeros until there are `nnz` entries. They are shared
// out evenly among the added rows, and take the last columns of each. The arguments must pass
// CheckPadding.
template <typename Device>
CanonicalCsr Pad(const Device& device, const CanonicalCsr& m, const Shape& shape, int64_t nnz);

}  // namespace tf_csr_ops
