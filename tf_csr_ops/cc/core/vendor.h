// What the Eigen and cuSPARSE back ends have in common.
#pragma once

#include <cstdint>
#include <string_view>

#include "tf_csr_ops/cc/core/error.h"
#include "tf_csr_ops/cc/core/product.h"

namespace tf_csr_ops {

// Both libraries take 32-bit offsets and have no half types here, and their workspace can follow
// the column count, so a nearly empty but very wide product could exhaust the machine.
inline void CheckVendorLimits(std::string_view library, const Product& product, int64_t nnz) {
  constexpr int64_t kAlwaysAffordableColumns = 1 << 26;
  const auto refuse = [&](const auto&... what) {
    Reject("the ", library, " back end does not take ", what..., "; use the algorithm 'auto'");
  };
  const Csr &a = product.a, &b = product.b;
  if (SizeOf(a.dtype) == 2) refuse(NameOf(a.dtype));
  for (const int64_t entries : {a.nnz, b.nnz, nnz}) {
    if (entries > kMaxDimension) refuse("a matrix of ", entries, " entries");
  }
  if (b.shape.cols() > kAlwaysAffordableColumns + 16 * b.nnz) {
    refuse("a product with ", b.shape.cols(), " columns of which at most ", b.nnz, " are used");
  }
}

}  // namespace tf_csr_ops
