// The pages are faulted in by madvise, which does not disturb a thread that already writes to them.
#include "tf_csr_ops/cc/core/spgemm/cpu/fresh_pages.h"

#include <sys/mman.h>

#include <algorithm>

#include "tf_csr_ops/cc/core/base/host_device.h"
#include "tf_csr_ops/cc/core/device/cpu/device.h"

namespace tf_csr_ops::cpu {
namespace {

// MADV_POPULATE_WRITE, which older headers lack. It faults a page in without a change to its
// contents.
constexpr int kPopulateWrite = 23;
// The lead is at most one page in this many. The writers may stop short of the array's end, and a
// longer lead then wastes more memory. A shorter one makes the writers wait more often.
constexpr int64_t kPagesPerLead = 8;

}  // namespace

FreshPages::FreshPages(void* array, size_t bytes, int threads) {
  PreferHugePages(array, bytes);
  const auto begin = reinterpret_cast<uintptr_t>(array);
  first_ = RoundUp<uintptr_t>(begin, kHugePageBytes);
  count_ = (std::max(begin + bytes, first_) - first_) / kHugePageBytes;
  lead_ = std::min<int64_t>(threads / 2, count_ / kPagesPerLead);
}

void FreshPages::Approach(const void* end) {
  if (lead_ == 0) return;
  const uintptr_t reached = std::max(reinterpret_cast<uintptr_t>(end), first_) - first_;
  const int64_t goal = std::min<int64_t>(CeilDiv(reached, kHugePageBytes) + lead_, count_);
  for (int64_t page = next_; page < goal; page = next_) {
    if (!next_.compare_exchange_weak(page, page + 1)) continue;
    // This is only a hint. If it fails, the first write faults the page in.
    madvise(reinterpret_cast<void*>(first_ + page * kHugePageBytes), 1, kPopulateWrite);
  }
}

}  // namespace tf_csr_ops::cpu
