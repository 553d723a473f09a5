// Refuses a product whose result plainly cannot be stored, before any of it is formed.
//
// Finding a result's exact size takes about as long as forming it, which can be hours for one that
// is far too large. These checks use a lower bound on the size, which takes one cheap pass.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/device/tabulate.h"
#include "tf_csr_ops/cc/core/select/select.h"
#include "tf_csr_ops/cc/core/spgemm/product.h"
#include "tf_csr_ops/cc/core/spgemm/spgemm.h"
#include "tf_csr_ops/cc/core/spgemm/vendor.h"

namespace tf_csr_ops {

// A lower bound on the entries of a product whose rows are cut to `max_row_size`. A row of the
// result has at least as many entries as each row of B that contributes to it.
template <typename Device>
int64_t LeastEntries(const Device& device, const Product& product,
                     int64_t max_row_size = kMaxDimension) {
  // Trying more rows of B makes the bound tighter and this pass slower.
  constexpr int kBRowsTried = 32;
  const ProductPattern pattern(product);
  if (pattern.tall_rows() == 0) return 0;
  const auto sizes = Tabulate<int64_t>(device, pattern.tall_rows(), [=] TF_CSR_DEVICE(int64_t row) {
    const RowFactors factors = pattern.Factors(row);
    int64_t longest = 0;
    for (int64_t e = factors.a.begin; e < factors.a.end; e += 1 + factors.a.size() / kBRowsTried) {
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

// The index of the least of `count` values, of which there must be one or more. It is a tournament:
// each round keeps the least of every group of candidates.
template <typename T, typename Device>
int64_t IndexOfLeast(const Device& device, const T* values, int64_t count) {
  // Larger groups need fewer rounds, but leave fewer threads with work in each.
  constexpr int64_t kGroup = 64;
  TF_CSR_ASSERT(count > 0);
  Array<int64_t> winners;
  do {
    const int64_t* candidates = winners.get();  // In the first round, every index is one.
    const int64_t groups = CeilDiv(count, kGroup);
    winners = Tabulate<int64_t>(device, groups, [=] TF_CSR_DEVICE(int64_t group) {
      int64_t least = -1;
      for (int64_t i = group * kGroup; i < count && i < (group + 1) * kGroup; ++i) {
        const int64_t index = candidates ? candidates[i] : i;
        if (least < 0 || KeyOf(values[index]) < KeyOf(values[least])) least = index;
      }
      return least;
    });
    count = groups;
  } while (count > 1);
  return ReadOnHost(device, winners.get());
}

// Whether the threshold is sure to drop nothing from a product that has entries. If no value is
// negative, each entry is at least the least value of A times the least value of B.
template <typename T, typename Device>
bool AllPassThreshold(const Device& device, const Product& product, const Selection& selection) {
  const T *a = product.a.values_as<T>(), *b = product.b.values_as<T>();
  a += IndexOfLeast(device, a, product.a.nnz);
  b += IndexOfLeast(device, b, product.b.nnz);
  const Key<T> floor = selection.Floor<T>();
  const auto pass = Tabulate<int64_t>(device, 1, [=] TF_CSR_DEVICE(int64_t) {
    const Sum<T> least_a(*a), least_b(*b);
    return least_a >= 0 && least_b >= 0 && KeyOf(T(least_a * least_b)) > floor;
  });
  return ReadOnHost(device, pass.get());
}

// Refuses a selected product whose kept entries cannot fit. If a threshold may drop some, nothing
// is refused here, because their number shows only as they are formed.
template <typename Device>
void CheckSelectionSize(const Device& device, const Product& product, const Selection& selection) {
  // A result of up to this many entries is not checked. With a smaller limit, the check would add
  // noticeably to the time of quick products. With a larger one, more would be formed in vain.
  constexpr int64_t kKeptOnTrust = 1 << 24;
  const Shape shape = product.shape();
  const int64_t most = int64_t{shape.tall_rows()} * std::min(selection.top_k(), shape.cols());
  if (most <= kKeptOnTrust) return;
  const int64_t before_threshold = LeastEntries(device, product, selection.top_k());
  if (before_threshold <= kKeptOnTrust) return;
  VisitRealDType(product.a.dtype, [&](auto zero) {
    using T = decltype(zero);
    if (!selection.has_threshold() || AllPassThreshold<T>(device, product, selection)) {
      CheckRoomToKeep(device, before_threshold, sizeof(T));
    }
  });
}

}  // namespace tf_csr_ops
