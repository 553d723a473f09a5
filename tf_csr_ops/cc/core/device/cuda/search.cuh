// A search that waits for memory fewer times than a binary one.
#pragma once

#include <cstdint>

namespace tf_csr_ops::cuda {

// PartitionPoint for a thread whose time goes into waiting for memory. Each step issues seven loads
// at once and cuts the range to an eighth, so it takes a third as many steps.
template <typename Predicate>
__device__ int32_t WidePartitionPoint(int32_t begin, int32_t end, Predicate before) {
  constexpr int kWays = 8;  // More ways take fewer steps, but more loads in all.
  while (begin < end) {
    const int64_t step = (end - begin) / kWays + 1;
    int passed = 0;
#pragma unroll
    for (int i = 1; i < kWays; ++i) {
      const int64_t probe = begin + i * step - 1;
      passed += before(min(probe, end - int64_t{1})) & (probe < end);
    }
    begin += passed * step;
    end = min(int64_t{end}, begin + step - 1);
  }
  return begin;
}

}  // namespace tf_csr_ops::cuda
