// An Allocator that divides up one range of memory, which the caller has set aside.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>

#include "tf_csr_ops/cc/core/base/host_device.h"
#include "tf_csr_ops/cc/core/base/memory.h"

namespace tf_csr_ops {

// A block takes the first gap that fits it. So the same requests always get the same offsets, and
// the `peak_bytes` of a trial is exactly the capacity that they need. It serves one thread, never
// touches the memory, and must outlive its blocks.
class Arena {
 public:
  static constexpr size_t kAlignment = 256;  // Of each block's offset.

  Arena(void* memory, size_t capacity)
      : start_(reinterpret_cast<uintptr_t>(memory)), capacity_(capacity) {}
  Arena(const Arena&) = delete;

  Allocator allocator() {
    return [this](size_t bytes) { return Take(bytes); };
  }
  size_t peak_bytes() const { return peak_bytes_; }

 private:
  std::shared_ptr<void> Take(size_t bytes) {
    size_t offset = 0;
    for (const auto& [begin, end] : taken_) {
      if (begin - offset >= bytes) break;
      offset = RoundUp(end, kAlignment);
    }
    if (offset > capacity_ || bytes > capacity_ - offset) return nullptr;
    taken_[offset] = offset + bytes;
    peak_bytes_ = std::max(peak_bytes_, offset + bytes);
    return {reinterpret_cast<void*>(start_ + offset),
            [this, offset](void*) { taken_.erase(offset); }};
  }

  uintptr_t start_;
  size_t capacity_, peak_bytes_ = 0;
  std::map<size_t, size_t> taken_;  // Where each block in use begins and ends.
};

}  // namespace tf_csr_ops
