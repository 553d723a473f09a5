// The *chunk buffer*, in which a thread forms the entries of a chunk. They cannot go straight into
// the result, because their place there depends on the sizes of all the chunks before them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/base/memory.h"

namespace tf_csr_ops::cpu {

// A growing list of entries, as an array of columns and an array of sums.
template <typename S>
class ChunkBuffer {
 public:
  // Spare entries at the end, so that a whole vector can be stored at any entry.
  static constexpr int64_t kPadding = 8;

  // Where the next entries go.
  struct Room {
    int32_t* cols;
    S* sums;
  };

  explicit ChunkBuffer(const Allocator& allocator) : allocator_(&allocator) {}

  int64_t size() const { return size_; }
  int64_t capacity() const { return capacity_; }
  const int32_t* cols() const { return cols_.get(); }
  const S* sums() const { return sums_.get(); }

  // Gives room for up to `count` more entries. Once they are written, Append says how many there
  // are.
  Room Reserve(int64_t count) {
    if (size_ + count + kPadding > capacity_) Grow(count);
    return {cols_.get() + size_, sums_.get() + size_};
  }
  void Append(int64_t count) {
    TF_CSR_ASSERT(size_ + count + kPadding <= capacity_);
    size_ += count;
  }
  void Clear() { size_ = 0; }

  // A copy in new arrays, which have room for `capacity` entries in all.
  ChunkBuffer Copy(int64_t capacity) const {
    TF_CSR_ASSERT(capacity >= size_);
    ChunkBuffer copy(*allocator_);
    copy.cols_ = Allocate<int32_t>(*allocator_, capacity);
    copy.sums_ = Allocate<S>(*allocator_, capacity);
    copy.size_ = size_;
    copy.capacity_ = capacity;
    std::copy_n(cols(), size_, copy.cols_.get());
    std::copy_n(sums(), size_, copy.sums_.get());
    return copy;
  }

 private:
  [[gnu::noinline]] void Grow(int64_t count) {
    *this = Copy(size_ + std::max(size_, count) + kPadding);
  }

  const Allocator* allocator_;
  Array<int32_t> cols_;
  Array<S> sums_;
  int64_t size_ = 0, capacity_ = 0;
};

}  // namespace tf_csr_ops::cpu
