// Counting a product takes about as long as forming it, so one that plainly cannot be had is
// refused first.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tf_csr_ops/cc/core/generic/tabulate.h"
#include "tf_csr_ops/cc/core/product.h"
#include "tf_csr_ops/cc/core/selection.h"
#include "tf_csr_ops/cc/core/spgemm.h"
#include "tf_csr_ops/cc/core/vendor.h"

namespace tf_csr_ops {

// A lower bound on the entries of a product whose rows are cut to `max_row_size`. A row has at
// least the entries of any of its terms, of which a few are tried.
template <typename Device>
int64_t LeastEntries(const Device& device, const Product& product,
                     int64_t max_row_size = kMaxDimension) {
  constexpr int kTermsTried = 32;
  const ProductPattern pattern(product);
  if (pattern.tall_rows() == 0) return 0;
  const auto sizes =
      Tabulate<int64_t>(device, pattern.tall_rows(), [=] TF_CSR_HOST_DEVICE(int64_t row) {
        const RowFactors factors = pattern.Factors(row);
        int64_t longest = 0;
        for (int64_t e = factors.a.begin; e < factors.a.end;
             e += 1 + factors.a.size() / kTermsTried) {
          if (const int64_t size = pattern.BRow(factors, e).size(); size > longest) longest = size;
        }
        return longest < max_row_size ? longest : max_row_size;
      });
  PrefixSum(device, sizes.get(), pattern.tall_rows());
  return ReadOnHost(device, sizes.get() + pattern.tall_rows() - 1);
}

// Refuses a result of `entries` or more that its format, the chosen back end or the device's memory
// cannot hold.
template <typename Device>
void CheckResultSize(const Device& device, const Product& product, const SpgemmOptions& options,
                     const SpgemmResult& result, int64_t entries) {
  if (entries > result.max_entries) {
    Reject("the result, of shape ", product.shape(), ", has at least ", entries,
           " entries, but its format holds at most ", result.max_entries);
  }
  if (options.algorithm == VendorOf(device)) CheckVendorEntries(options.algorithm, entries);
  CheckRoomFor(device, entries, SizeOf(product.a.dtype));
}

// Whether every entry of the product is sure to pass the selection's threshold. That is so if no
// value is negative, since a sum is then at least each of its terms, and each value's square
// passes.
template <typename T, typename Device>
bool AllPassThreshold(const Device& device, const Product& product, const Selection& selection) {
  const Key<T> floor = selection.Floor<T>();
  for (const Csr* m : {&product.a, &product.b}) {
    const T* values = m->values_as<T>();
    const int64_t first_in_doubt = FindFirst(device, m->nnz, [=] TF_CSR_HOST_DEVICE(int64_t entry) {
      const Sum<T> value(values[entry]);
      return value < 0 || KeyOf(T(value * value)) <= floor;
    });
    if (first_in_doubt < m->nnz) return false;
  }
  return true;
}

// Refuses a selection whose kept entries cannot fit. If a threshold may drop some, their number
// shows only as they are formed.
template <typename Device>
void CheckSelectionSize(const Device& device, const Product& product, const Selection& selection) {
  // Up to this many entries are formed in a moment, and the bound would show in that time.
  constexpr int64_t kKeptOnTrust = 1 << 24;
  const Shape shape = product.shape();
  if (int64_t{shape.tall_rows()} * std::min(selection.top_k(), shape.cols()) <= kKeptOnTrust)
    return;
  const bool size_is_unknown =
      selection.has_threshold() && !VisitRealDType(product.a.dtype, [&](auto zero) {
        return AllPassThreshold<decltype(zero)>(device, product, selection);
      });
  if (size_is_unknown) return;
  CheckRoomToKeep(device, LeastEntries(device, product, selection.top_k()),
                  SizeOf(product.a.dtype));
}

}  // namespace tf_csr_ops
