// The result of a masked product that has no terms, because one of its matrices has no entries.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/scalar.h"
#include "tf_csr_ops/cc/core/base/semiring.h"
#include "tf_csr_ops/cc/core/device/wide_sums.h"

namespace tf_csr_ops {

// Writes the semiring's identity as each of `count` values.
template <typename Device>
void WriteIdentity(const Device& device, SemiringName name, DType dtype, int64_t count,
                   void* values) {
  VisitDType(dtype, [&](auto zero) {
    using T = decltype(zero);
    VisitSemiring<T>(name, [&](auto semiring) {
      FillWithIdentity<decltype(semiring)>(device, static_cast<T*>(values), count);
    });
  });
}

}  // namespace tf_csr_ops
