// Taking a part of a matrix: by indices along its axes, by positions, or by a condition.
//
// All are written once for both devices, and wait for a GPU's stream. A result may share arrays
// with an argument, and bare pointers are in the device's memory.
#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "tf_csr_ops/cc/core/base/csr.h"

namespace tf_csr_ops {

// What is taken along one axis: `count` indices, which are listed or evenly spaced.
struct AxisKey {
  // Stands for a bound of a slice that is left out.
  static constexpr int64_t kOmitted = std::numeric_limits<int64_t>::min();

  // These read their arguments as Python does: a negative index counts from the end, and a slice
  // is clipped to the axis. They reject a step of zero, and a single index outside the axis.
  static AxisKey Slice(int64_t start, int64_t stop, int64_t step, int64_t size);
  static AxisKey Single(int64_t index, int axis, const Shape& shape);
  static AxisKey List(const int64_t* indices, int64_t count);

  enum Kind { kSlice, kSingle, kList } kind;
  int64_t count;
  int64_t start, step;     // Unless it is a list.
  const int64_t* indices;  // If it is one. They may repeat, and are not yet checked.
};

// A key for each axis.
using IndexKey = std::vector<AxisKey>;

// A batch axis with a single index is dropped. The last two axes stay, since there are no vectors.
Shape IndexedShape(const IndexKey& key);

// The part of `m` that the key selects. It reads only the selected rows, and rejects a matrix in
// which those are not canonical. It also rejects a listed index that is outside its axis.
template <typename Device>
CanonicalCsr Index(const Device& device, const UncheckedCsr& m, const IndexKey& key);

// Positions in a matrix, as a row-major array of shape [rank, count]. They are not yet checked.
struct IndicesByAxis {
  TF_CSR_HOST_DEVICE const int64_t* Along(int axis) const { return indices + axis * count; }

  const int64_t* indices;
  int64_t count;
};

// For each position, writes its place among the entries of `m` and its value, or -1 and zero if it
// is not stored. A negative index counts from the end, and one outside the shape is rejected. The
// rows that are searched must be canonical. If they are few, no others are read.
template <typename Device>
void Find(const Device& device, const UncheckedCsr& m, IndicesByAxis positions, int64_t* places,
          void* values);

// Writes the elements on one diagonal of each member. It is the one function here that never waits.
template <typename Device>
void TakeDiagonal(const Device& device, const CanonicalCsr& m, int64_t offset, void* values);

// The entries whose flag in `keep` is set.
template <typename Device>
CanonicalCsr Filter(const Device& device, const CanonicalCsr& m, const bool* keep);

// The entries on the diagonals whose offsets are from `lowest` to `highest`.
template <typename Device>
CanonicalCsr Band(const Device& device, const CanonicalCsr& m, int64_t lowest, int64_t highest);

}  // namespace tf_csr_ops
