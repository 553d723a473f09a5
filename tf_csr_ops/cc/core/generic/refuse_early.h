// Counting a product takes about as long as forming it, so one that plainly cannot be had is
// refused first.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/generic/tabulate.h"
#include "tf_csr_ops/cc/core/product.h"

namespace tf_csr_ops {

// A lower bound: a row has at least the entries of any of its terms, of which a few are tried.
template <typename Device>
int64_t LeastEntries(const Device& device, const Product& product) {
  constexpr int kTermsTried = 32;
  const ProductPattern pattern(product);
  const auto sizes =
      Tabulate<int64_t>(device, pattern.tall_rows(), [=] TF_CSR_HOST_DEVICE(int64_t row) {
        const RowFactors factors = pattern.Factors(row);
        int64_t longest = 0;
        for (int64_t e = factors.a.begin; e < factors.a.end;
             e += 1 + factors.a.size() / kTermsTried) {
          if (const int64_t size = pattern.BRow(factors, e).size(); size > longest) longest = size;
        }
        return longest;
      });
  PrefixSum(device, sizes.get(), pattern.tall_rows());
  return ReadOnHost(device, sizes.get() + pattern.tall_rows() - 1);
}

// The product must have rows.
template <typename Device>
void RefuseIfTooLarge(const Device& device, const Product& product, int64_t max_entries) {
  const int64_t entries = LeastEntries(device, product);
  if (entries > max_entries) {
    Reject("the result, of shape ", product.shape(), ", has at least ", entries,
           " entries, but its format holds at most ", max_entries);
  }
  CheckRoomFor(device, entries, SizeOf(product.a.dtype));
}

}  // namespace tf_csr_ops
