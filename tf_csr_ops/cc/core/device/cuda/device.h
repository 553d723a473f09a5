// The current GPU as the kernels see it: the caller's memory and the caller's stream.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "tf_csr_ops/cc/core/base/error.h"
#include "tf_csr_ops/cc/core/base/memory.h"
#include "tf_csr_ops/cc/core/device/device.h"

struct CUstream_st;

namespace tf_csr_ops::cuda {

using Stream = CUstream_st*;  // cudaStream_t, without CUDA's headers.

// The GPU memory that the caller hands out.
struct MemoryPool {
  // It may wait a long time for others to free memory before it gives up.
  Allocator allocator;
  // It gives up at once, for a block that the kernels can do without.
  Allocator allocator_without_waiting;
  // The most that the pool will ever hold, unless only the size of the GPU bounds that.
  std::function<std::optional<MemoryLimit>()> limit;
};

// The state of an op that runs so that CUDA can capture it in a graph, to replay it later without
// the host. Such an op only enqueues work. It never waits for the stream, so it learns nothing of
// the data, and what it enqueues and allocates follows from the shapes alone.
struct Capture {
  // A dry run enqueues nothing, and its pointers lead nowhere. It shows what the op would allocate.
  bool is_dry_run;
  // One for each call of Validate, which cannot reject a matrix here: whether one was damaged.
  std::vector<Array<const bool>> damage_flags = {};
};

// What a device with a Capture throws if the op goes on to wait.
struct CannotCapture : Error {
  CannotCapture() : Error(ErrorCode::kInternal, "a captured op has tried to wait for the GPU") {}
};

class Device {
 public:
  // `capture` is null for an op that may wait.
  Device(MemoryPool pool, Stream stream, Capture* capture = nullptr);

  const MemoryPool& pool() const { return pool_; }
  const Allocator& allocator() const { return pool_.allocator; }
  Stream stream() const { return stream_; }
  Capture* capture() const { return capture_; }
  bool is_dry_run() const { return capture_ && capture_->is_dry_run; }
  int ordinal() const { return ordinal_; }
  int multiprocessors() const { return multiprocessors_; }
  int max_shared_bytes() const { return max_shared_bytes_; }  // The most for one block.

  // All four are enqueued on the stream.
  void Zero(void* block, size_t bytes) const;
  void Copy(void* to, const void* from, size_t bytes) const;
  // `from` may be reused at once.
  void CopyFromHost(void* to, const void* from, size_t bytes) const;
  // Waits for the stream.
  void CopyToHost(void* to, const void* from, size_t bytes) const;

 private:
  MemoryPool pool_;
  Stream stream_;
  Capture* capture_;
  int ordinal_, multiprocessors_, max_shared_bytes_;
};

template <typename T>
T ReadOnHost(const Device& device, const T* value) {
  T copy;
  device.CopyToHost(&copy, value, sizeof(T));
  return copy;
}

template <typename T>
std::vector<T> ReadOnHost(const Device& device, const T* elements, int64_t count) {
  std::vector<T> copy(count);
  device.CopyToHost(copy.data(), elements, count * sizeof(T));
  return copy;
}

// A copy that kernels can read.
template <typename T>
Array<const T> OnDevice(const Device& device, const std::vector<T>& elements) {
  const auto copy = Allocate<T>(device.allocator(), elements.size());
  device.CopyFromHost(copy.get(), elements.data(), elements.size() * sizeof(T));
  return copy;
}

}  // namespace tf_csr_ops::cuda
