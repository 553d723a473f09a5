#include "tf_csr_ops/cc/core/indexing/indexing.h"

#include <algorithm>

#include "tf_csr_ops/cc/core/format/index_list.h"

namespace tf_csr_ops {

AxisKey AxisKey::Slice(int64_t start, int64_t stop, int64_t step, int64_t size) {
  if (step == 0) Reject("the step of a slice must not be zero");
  // A longer step would also take one index at most.
  step = step == kOmitted ? 1 : std::clamp(step, -kMaxDimension, kMaxDimension);
  // Going backwards, the bounds run from the last index down to just before the first.
  const int64_t lowest = step > 0 ? 0 : -1, highest = lowest + size;
  const auto clip = [&](int64_t bound, int64_t if_omitted) {
    return bound == kOmitted ? if_omitted : std::clamp(FromFront(bound, size), lowest, highest);
  };
  start = clip(start, step > 0 ? lowest : highest);
  stop = clip(stop, step > 0 ? highest : lowest);
  const int64_t distance = std::max<int64_t>(step > 0 ? stop - start : start - stop, 0);
  const int64_t count = CeilDiv(distance, std::abs(step));
  return {kSlice, count, count > 0 ? start : 0, count > 1 ? step : 1, nullptr};
}

AxisKey AxisKey::Single(int64_t index, int axis, const Shape& shape) {
  if (IsOutside(index, shape.dims()[axis])) RejectIndex(index, axis, shape);
  return {kSingle, 1, FromFront(index, shape.dims()[axis]), 1, nullptr};
}

AxisKey AxisKey::List(const int64_t* indices, int64_t count) {
  return {kList, count, 0, 0, indices};
}

Shape IndexedShape(const IndexKey& key) {
  Dims dims;
  for (size_t axis = 0; axis < key.size(); ++axis) {
    const bool is_dropped = key[axis].kind == AxisKey::kSingle && axis + 2 < key.size();
    if (!is_dropped) dims.push_back(key[axis].count);
  }
  return Shape(dims);
}

}  // namespace tf_csr_ops
