// Working memory that a thread reuses from one row to the next.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "tf_csr_ops/cc/core/base/memory.h"

namespace tf_csr_ops::cpu {

// One thread's array, which grows to the largest size that the thread asks for. Copies share the
// array, so copy one for another thread only before its first use.
template <typename T>
class Scratch {
 public:
  explicit Scratch(const Allocator& allocator) : allocator_(allocator) {}

  // Gives at least `count` elements. They keep their contents from call to call, unless the array
  // has to grow: then all its bytes are zero.
  T* Reserve(int64_t count) {
    if (count > capacity_) Grow(count);
    return data_.get();
  }

  int64_t capacity() const { return capacity_; }

 private:
  [[gnu::noinline]] void Grow(int64_t count) {
    const int64_t capacity = std::max(count, 2 * capacity_);
    data_ = Allocate<T>(allocator_, capacity);
    std::memset(data_.get(), 0, capacity * sizeof(T));
    capacity_ = capacity;
  }

  const Allocator& allocator_;
  Array<T> data_;
  int64_t capacity_ = 0;
};

}  // namespace tf_csr_ops::cpu
