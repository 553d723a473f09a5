#pragma once

#include <cstdint>

namespace tf_csr_ops::cuda {

// PartitionPoint for a thread that has nothing else to wait for: seven loads at a time make for a
// third of the round trips to memory.
template <typename Predicate>
__device__ int32_t WidePartitionPoint(int32_t begin, int32_t end, Predicate before) {
  constexpr int kWays = 8;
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
