#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "tf_csr_ops/cc/core/base/memory.h"

namespace tf_csr_ops::cpu {

// One thread's array, which grows to the largest row that the thread meets.
template <typename T>
class Scratch {
 public:
  explicit Scratch(const Allocator& allocator) : allocator_(allocator) {}

  // Growing replaces the contents with zeros.
  T* Reserve(int64_t count) {
    if (count > capacity_) Grow(count);
    return data_.get();
  }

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
