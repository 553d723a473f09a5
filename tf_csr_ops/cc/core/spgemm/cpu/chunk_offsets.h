// A prefix sum of the chunks' sizes, which threads fill in as they form the chunks.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <vector>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/device/cpu/spin.h"

namespace tf_csr_ops::cpu {

// A chunk's offset is where it starts in the result. It is known once all the chunks before it have
// been formed, and the result has been *opened* for writing. Any thread may call any function.
class ChunkOffsets {
 public:
  explicit ChunkOffsets(int64_t chunks) : sizes_(chunks, kUnknown), offsets_(chunks + 1, 0) {}

  // Records the number of entries of a chunk that has been formed.
  void Publish(int64_t chunk, int64_t size) {
    Update([&] {
      TF_CSR_ASSERT(sizes_[chunk] == kUnknown);
      sizes_[chunk] = size;
    });
  }

  void Open() {
    Update([&] { known_ = 0; });
  }

  // Wakes all waiting threads. A thread that fails calls it, since it will never publish its chunk.
  void Abandon() {
    const std::lock_guard lock(mutex_);
    abandoned_ = true;
    changed_.notify_all();
  }

  bool IsKnown(int64_t chunk) const { return chunk <= known_; }

  // Waits for the chunk's offset. Returns false if it will never be known.
  bool Await(int64_t chunk) {
    if (SpinUntil([&] { return IsKnown(chunk); })) return true;
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return IsKnown(chunk) || abandoned_; });
    return IsKnown(chunk);
  }

  // The chunk's offset. The index after the last chunk gives the size of the whole result.
  int64_t operator[](int64_t chunk) const {
    TF_CSR_ASSERT(IsKnown(chunk));
    return offsets_[chunk];
  }

 private:
  static constexpr int64_t kUnknown = -1;

  // Makes a change under the lock, and then finds the offsets that follow from it.
  template <typename Change>
  void Update(Change change) {
    std::unique_lock lock(mutex_, std::defer_lock);
    // The lock is held only briefly, so spinning for it costs less than sleeping.
    if (!SpinUntil([&] { return lock.try_lock(); })) lock.lock();
    change();
    if (known_ == kUnknown) return;
    size_t known = known_;
    for (; known < sizes_.size() && sizes_[known] != kUnknown; ++known) {
      offsets_[known + 1] = offsets_[known] + sizes_[known];
    }
    known_ = known;
    lock.unlock();
    changed_.notify_all();
  }

  std::vector<int64_t> sizes_, offsets_;
  std::atomic<int64_t> known_{kUnknown};  // The last chunk whose offset is known.
  bool abandoned_ = false;
  std::mutex mutex_;  // Guards every write to the members above.
  std::condition_variable changed_;
};

}  // namespace tf_csr_ops::cpu
