// The limits of the Eigen and cuSPARSE back ends, which are checked before the product is begun.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/csr.h"
#include "tf_csr_ops/cc/core/base/error.h"
#include "tf_csr_ops/cc/core/base/semiring.h"
#include "tf_csr_ops/cc/core/spgemm/spgemm.h"

namespace tf_csr_ops {

template <typename... Parts>
[[noreturn]] void RejectForVendor(Algorithm vendor, const Parts&... what) {
  Reject("the ", vendor == Algorithm::kEigen ? "Eigen" : "cuSPARSE", " back end does not take ",
         what..., "; use the algorithm 'auto'");
}

// Both libraries know only ordinary arithmetic.
template <typename Semiring>
void CheckVendorSemiring(Algorithm vendor) {
  if constexpr (!kIsPlusTimes<Semiring>) RejectForVendor(vendor, "a semiring other than (+, x)");
}

// Both libraries take 32-bit offsets.
inline void CheckVendorEntries(Algorithm vendor, int64_t entries) {
  if (entries > kMaxDimension) RejectForVendor(vendor, "a matrix of ", entries, " entries or more");
}

// Neither back end takes the 16-bit types. Their workspace can grow with the number of columns, so
// a nearly empty but very wide product could exhaust the memory.
inline void CheckVendorOperands(Algorithm vendor, const UncheckedCsr& a, const UncheckedCsr& b,
                                const Shape& result) {
  // Larger limits admit wider products, and let the workspace outgrow the operands by more.
  constexpr int64_t kAlwaysAffordableColumns = 1 << 26, kColumnsPerEntry = 16;
  if (SizeOf(a.dtype) == 2) RejectForVendor(vendor, NameOf(a.dtype));
  CheckVendorEntries(vendor, a.nnz);
  CheckVendorEntries(vendor, b.nnz);
  if (result.cols() > kAlwaysAffordableColumns + kColumnsPerEntry * b.nnz) {
    RejectForVendor(vendor, "a product with ", result.cols(), " columns of which at most ", b.nnz,
                    " are used");
  }
}

}  // namespace tf_csr_ops
