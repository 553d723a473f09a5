#pragma once

#include <algorithm>
#include <cstdint>
#include <mutex>

#include "tf_csr_ops/cc/core/base/memory.h"

namespace tf_csr_ops::cpu {

// Gives many threads small arrays that are cut from a few large blocks. A block is freed with the
// last of its arrays.
//
// malloc returns a large block to the system, but keeps small ones in a heap for each thread. Those
// would still count against a limit on the process's memory after the op, when TensorFlow's own
// pool cannot use them. The blocks do not come from that pool either: it never shrinks, and makes
// each thread in turn wait ten seconds when it is full.
template <typename T>
class BlockStore {
 public:
  // The elements are not initialised. Throws std::bad_alloc if there is no room.
  Array<T> Take(int64_t count) {
    const std::lock_guard lock(mutex_);
    if (used_ + count > capacity_) {
      const int64_t capacity = std::max(count, std::min(taken_, kMaxBlockSize));
      block_.reset(new T[capacity]);
      capacity_ = capacity;
      used_ = 0;
    }
    used_ += count;
    taken_ += count;
    return Array<T>(block_, block_.get() + used_ - count);
  }

 private:
  // Blocks double up to 32 MiB, from which size on glibc's malloc always maps them on their own.
  static constexpr int64_t kMaxBlockSize = (32 << 20) / sizeof(T);

  std::mutex mutex_;
  Array<T> block_;
  int64_t capacity_ = 0, used_ = 0;  // Of `block_`.
  int64_t taken_ = 0;                // From all blocks.
};

}  // namespace tf_csr_ops::cpu
