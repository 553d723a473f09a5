// Memory comes from the caller, so that a framework can account for it and limit it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "tf_csr_ops/cc/core/base/error.h"

namespace tf_csr_ops {

// Returns a block aligned to 16 bytes or more (256 on a GPU), or null if there is no room. CPU
// kernels call it from several threads. GPU kernels release a block as soon as its last use is
// enqueued, so reuse must be ordered by their stream.
using Allocator = std::function<std::shared_ptr<void>(size_t bytes)>;

// Memory on the host or the GPU, either owned or borrowed.
template <typename T>
using Array = std::shared_ptr<T[]>;

// The elements are not initialised. Throws if the allocator has no room.
template <typename T>
Array<T> Allocate(const Allocator& allocator, int64_t count) {
  if (count == 0) return nullptr;
  const size_t bytes = count * sizeof(T);
  const std::shared_ptr<void> block = allocator(bytes);
  if (!block) Fail(ErrorCode::kResourceExhausted, "cannot allocate ", bytes, " bytes");
  return Array<T>(block, static_cast<T*>(block.get()));
}

// The most memory that a result could ever get, and what sets that limit.
struct MemoryLimit {
  uint64_t bytes;
  std::string name;  // Tells the user what to raise, as in "the GPU's memory".
};

// A result of up to this many entries is not checked against the limit. A smaller number would add
// the look-up to the time of quick ops. A larger one would let a small machine run out of memory
// without a clear message.
inline constexpr int64_t kEntriesThatAlwaysFit = 1 << 22;

// Refuses a result whose columns and values together exceed the limit.
inline void CheckEntriesFit(int64_t entries, size_t value_bytes, const MemoryLimit& limit) {
  const uint64_t entry_bytes = sizeof(int32_t) + value_bytes;
  if (static_cast<uint64_t>(entries) <= limit.bytes / entry_bytes) return;
  Fail(ErrorCode::kResourceExhausted, "the result needs room for ", entries, " entries of ",
       entry_bytes, " bytes, but ", limit.name, " is ", limit.bytes, " bytes");
}

// An Array on memory that someone else owns and keeps alive.
template <typename T>
Array<T> Borrow(T* data) {
  return Array<T>(std::shared_ptr<void>(), data);
}

inline bool IsBorrowed(const std::shared_ptr<const void>& array) { return array.use_count() == 0; }

}  // namespace tf_csr_ops
