// Faults in the pages of a new array just ahead of the threads that write it.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace tf_csr_ops::cpu {

// Threads write neighbouring chunks, from the array's start to its end. Left alone, they would all
// reach the same huge page together, and each would wait while the system clears it. So each page
// is faulted in by one thread, while the others are still writing to earlier pages.
class FreshPages {
 public:
  FreshPages() = default;
  FreshPages(void* array, size_t bytes, int threads);

  // Any thread calls it before a write that ends at `end`.
  void Approach(const void* end);

 private:
  uintptr_t first_ = 0;           // The address of the first whole huge page.
  int64_t count_ = 0;             // The number of whole huge pages.
  int64_t lead_ = 0;              // How many pages to stay ahead of the writers.
  std::atomic<int64_t> next_{0};  // The first page that no thread has taken.
};

}  // namespace tf_csr_ops::cpu
