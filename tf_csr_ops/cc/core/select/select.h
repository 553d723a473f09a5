// Keeps some entries of each row: the `top_k` largest, those above a threshold, or those that are
// both. Select does this to a stored matrix. cpu/select.h and cuda/select.h offer its parts to an
// operation that selects from rows as it forms them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <type_traits>

#include "tf_csr_ops/cc/core/base/csr.h"
#include "tf_csr_ops/cc/core/base/dense.h"
#include "tf_csr_ops/cc/core/base/error.h"
#include "tf_csr_ops/cc/core/base/host_device.h"
#include "tf_csr_ops/cc/core/base/scalar.h"
#include "tf_csr_ops/cc/core/base/shape.h"
#include "tf_csr_ops/cc/core/device/device.h"

namespace tf_csr_ops {

// Values are compared through *keys*: unsigned integers that are ordered as values are selected.
template <typename T>
using Key = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

// The order is by signed value, with both zeros equal and NaN the largest. No value has the key 0,
// so that can stand for something below all values.
template <typename T>
TF_CSR_HOST_DEVICE Key<T> KeyOf(T value) {
  constexpr Key<T> kSign = Key<T>{1} << (8 * sizeof(Key<T>) - 1);
  const Sum<T> wide(value);
  if (wide != wide) return ~Key<T>{0};
  const auto bits = BitCast<Key<T>>(wide);
  return bits & kSign ? kSign - (bits & ~kSign) : kSign + bits;
}

// The rule for what a row keeps. Where `top_k` cuts between equal values, lower columns are kept.
class Selection {
 public:
  // Rejects a negative `top_k`, and a threshold that is NaN.
  Selection(int64_t top_k, std::optional<double> threshold)
      : limits_{static_cast<int32_t>(std::min(top_k, kMaxDimension)), nullptr},
        threshold_(threshold) {
    if (top_k < 0) Reject("top_k must not be negative, but is ", top_k);
    if (threshold && *threshold != *threshold) Reject("threshold must not be NaN");
  }

  // The selection that lets each row keep as many more entries as `excluded` has in that row. The
  // best `top_k` entries that are not excluded are then sure to be among the kept ones. `excluded`
  // must have the tall rows that are selected from, and outlive the result.
  Selection WithRoomFor(const Csr& excluded) const {
    Selection wider = *this;
    wider.limits_.extra_pointers = excluded.row_pointers.get();
    return wider;
  }

  // The same selection for a matrix whose first row is tall row `first` of the original.
  Selection FromRow(int32_t first) const {
    Selection shifted = *this;
    if (limits_.extra_pointers) shifted.limits_.extra_pointers += first;
    return shifted;
  }

  // How many entries each row may keep, to be passed to kernels by value.
  struct RowLimits {
    TF_CSR_HOST_DEVICE int32_t operator[](int64_t tall_row) const {
      if (!extra_pointers) return top_k;
      const int64_t limit = top_k + (extra_pointers[tall_row + 1] - extra_pointers[tall_row]);
      return limit < kMaxDimension ? limit : kMaxDimension;
    }

    int32_t top_k;
    const int64_t* extra_pointers;  // The row pointers of WithRoomFor's argument, or null.
  };

  RowLimits limits() const { return limits_; }
  int32_t top_k() const { return limits_.top_k; }  // No row's limit is below it.
  bool has_threshold() const { return threshold_.has_value(); }

  // The *floor* is what a kept entry's key must exceed: the key of the threshold once that is
  // rounded to T, or 0 if there is no threshold.
  template <typename T>
  Key<T> Floor() const {
    return threshold_ ? KeyOf(T(static_cast<Sum<T>>(*threshold_))) : 0;
  }

 private:
  RowLimits limits_;
  std::optional<double> threshold_;
};

// The entries of each row of `m` that the selection keeps. Rejects complex values, which have no
// order.
TF_CSR_ON_EACH_DEVICE(CanonicalCsr Select(const Device& device, const CanonicalCsr& m,
                                          const Selection& selection));

// The selected elements of the dense product x y^T, which is never held whole. The shapes must pass
// ProductShape. Every element can be kept, also a zero.
template <typename Device>
CanonicalCsr SelectedDenseProduct(const Device& device, DType dtype, const DenseInput& x,
                                  const DenseInput& y, const Selection& selection);

// Refuses a number of kept entries that the device could never hold. Each is held twice: where it
// is put when it is found, and in the result, which is allocated once their number is known.
template <typename Device>
void CheckRoomToKeep(const Device& device, int64_t entries, size_t value_bytes) {
  try {
    CheckRoomFor(device, 2 * entries, value_bytes);
  } catch (const Error& error) {
    Fail(error.code(), "at least ", entries, " entries are kept, and each is held twice, so ",
         error.what());
  }
}

}  // namespace tf_csr_ops
