// Keeps some entries of each row: the `top_k` largest, those above a threshold, or those that are
// both. Select does this to a stored matrix. cpu/select.h and cuda/select.h offer its parts to an
// operation that selects from rows as it forms them.
#pragma once

#include <cstdint>
#include <optional>
#include <type_traits>

#include "tf_csr_ops/cc/core/base/csr.h"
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
      : top_k_(top_k < kMaxDimension ? top_k : kMaxDimension), threshold_(threshold) {
    if (top_k < 0) Reject("top_k must not be negative, but is ", top_k);
    if (threshold && *threshold != *threshold) Reject("threshold must not be NaN");
  }

  int32_t top_k() const { return top_k_; }
  bool has_threshold() const { return threshold_.has_value(); }

  // The *floor* is what a kept entry's key must exceed: the key of the threshold once that is
  // rounded to T, or 0 if there is no threshold.
  template <typename T>
  Key<T> Floor() const {
    return threshold_ ? KeyOf(T(static_cast<Sum<T>>(*threshold_))) : 0;
  }

 private:
  int32_t top_k_;
  std::optional<double> threshold_;
};

// The entries of each row of `m` that the selection keeps. Rejects complex values, which have no
// order.
TF_CSR_ON_EACH_DEVICE(CanonicalCsr Select(const Device& device, const CanonicalCsr& m,
                                          const Selection& selection));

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

// VisitDType for the dtypes that have an order. It rejects the others.
template <typename Visit>
auto VisitRealDType(DType dtype, Visit visit) {
  return VisitDType(dtype, [&](auto zero) -> decltype(visit(float{})) {
    if constexpr (kIsComplex<decltype(zero)>) {
      Reject("top_k and threshold need a real dtype, not ", NameOf(dtype));
    } else {
      return visit(zero);
    }
  });
}

}  // namespace tf_csr_ops
