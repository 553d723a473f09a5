// Memory for the entries that a selection has kept, until the result can be allocated.
#pragma once

#include <algorithm>
#include <cstdint>
#include <mutex>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/base/memory.h"

namespace tf_csr_ops::cpu {

// Gives many threads small arrays that are cut from a few large blocks of memory. A block is freed
// with the last of its arrays.
//
// The arrays are not allocated one by one, because malloc returns a large block to the system but
// keeps small ones in a heap for each thread. After the op those would still count against a limit
// on the process's memory, while TensorFlow's own pool could not use them. The blocks do not come
// from that pool either, because it never shrinks, and when it is full it makes each thread in turn
// wait ten seconds.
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
    TF_CSR_ASSERT(count >= 0 && used_ <= capacity_);
    return Array<T>(block_, block_.get() + used_ - count);
  }

 private:
  // Blocks double in size up to 32 MiB. From that size on, glibc's malloc always maps a block on
  // its own, so smaller ones might not go back to the system. Larger ones would leave more room
  // unused.
  static constexpr int64_t kMaxBlockSize = (32 << 20) / sizeof(T);

  std::mutex mutex_;
  Array<T> block_;        // The block that arrays are now cut from.
  int64_t capacity_ = 0;  // Its number of elements.
  int64_t used_ = 0;      // How many of those have been given out.
  int64_t taken_ = 0;     // How many elements have been given out of all blocks.
};

}  // namespace tf_csr_ops::cpu
