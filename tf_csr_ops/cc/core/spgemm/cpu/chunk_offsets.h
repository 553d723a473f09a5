#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <vector>

#include "tf_csr_ops/cc/core/device/cpu/spin.h"

namespace tf_csr_ops::cpu {

// Where each chunk starts in the result, which is known once all before it have been formed.
class ChunkOffsets {
 public:
  explicit ChunkOffsets(int64_t chunks) : sizes_(chunks, kUnknown), offsets_(chunks + 1, 0) {}

  void Publish(int64_t chunk, int64_t size) {
    std::unique_lock lock(mutex_, std::defer_lock);
    if (!SpinUntil([&] { return lock.try_lock(); })) lock.lock();
    sizes_[chunk] = size;
    size_t known = known_;
    for (; known < sizes_.size() && sizes_[known] != kUnknown; ++known) {
      offsets_[known + 1] = offsets_[known] + sizes_[known];
    }
    known_ = known;
    changed_.notify_all();
  }

  // For a thread that fails, and so will never publish its chunk.
  void Abandon() {
    const std::lock_guard lock(mutex_);
    abandoned_ = true;
    changed_.notify_all();
  }

  bool IsKnown(int64_t chunk) const { return chunk <= known_; }

  // False if the offset will never be known.
  bool Await(int64_t chunk) {
    if (SpinUntil([&] { return IsKnown(chunk); })) return true;
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return IsKnown(chunk) || abandoned_; });
    return IsKnown(chunk);
  }

  // It must be known. One past the last chunk gives the total.
  int64_t operator[](int64_t chunk) const { return offsets_[chunk]; }

 private:
  static constexpr int64_t kUnknown = -1;

  std::vector<int64_t> sizes_, offsets_;
  std::atomic<int64_t> known_{0};
  bool abandoned_ = false;
  std::mutex mutex_;
  std::condition_variable changed_;
};

}  // namespace tf_csr_ops::cpu
