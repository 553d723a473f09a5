// A radix sort from the least significant digit, whose digits are sized to the number of items.
#include "tf_csr_ops/cc/core/spgemm/cpu/accumulators/radix_sort.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "tf_csr_ops/cc/core/base/host_device.h"
#include "tf_csr_ops/cc/core/base/invariant.h"

namespace tf_csr_ops::cpu {
namespace {

// Fewer items do not pay for a table of counts, and more are slow to sort by comparisons.
constexpr int64_t kMinRadixItems = 32;
// Wider digits need fewer passes, but their table of counts outgrows the first-level cache.
constexpr int kMaxDigitBits = 11;

}  // namespace

const uint64_t* SortByHighHalf(uint64_t* items, uint64_t* spare, int64_t count, int bits) {
  TF_CSR_ASSERT(bits <= 32 && count <= int64_t{1} << bits);
  if (count < kMinRadixItems) {
    std::sort(items, items + count);
    return items;
  }
  const int passes = CeilDiv(bits, std::min(CeilLog2(count), kMaxDigitBits));
  const int digit_bits = CeilDiv(bits, passes);
  const uint32_t digits = 1 << digit_bits;
  uint32_t places[1 << kMaxDigitBits];
  for (int shift = 32; shift < 32 + bits; shift += digit_bits) {
    const auto digit = [=](uint64_t item) { return item >> shift & (digits - 1); };
    std::fill_n(places, digits, 0);
    for (int64_t i = 0; i < count; ++i) ++places[digit(items[i])];
    std::exclusive_scan(places, places + digits, places, 0u);
    for (int64_t i = 0; i < count; ++i) spare[places[digit(items[i])]++] = items[i];
    std::swap(items, spare);
  }
  return items;
}

}  // namespace tf_csr_ops::cpu
