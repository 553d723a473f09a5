#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace tf_csr_ops::cpu {

// The pages of a new array that several threads write side by side, from its start to its end.
//
// Left alone, they would all reach the same huge page together, and each would wait while it is
// cleared. So each page is faulted in by one thread, a little ahead of the writers.
class FreshPages {
 public:
  FreshPages() = default;
  FreshPages(void* array, size_t bytes, int threads);

  // To be called before a write that ends here.
  void Approach(const void* end);

 private:
  uintptr_t first_ = 0;
  int64_t count_ = 0, lead_ = 0;
  std::atomic<int64_t> next_{0};
};

}  // namespace tf_csr_ops::cpu
