#include <algorithm>
#include <cub/device/device_scan.cuh>
#include <string>
#include <utility>

#include "tf_csr_ops/cc/core/cuda/device.h"
#include "tf_csr_ops/cc/core/cuda/launch.cuh"

namespace tf_csr_ops::cuda {

Device::Device(Allocator allocator, Stream stream)
    : allocator_(std::move(allocator)), stream_(stream) {
  Check(cudaGetDevice(&ordinal_));
  multiprocessors_ = Attribute(cudaDevAttrMultiProcessorCount, ordinal_);
  max_shared_bytes_ = Attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, ordinal_);
}

void Device::Zero(void* block, size_t bytes) const {
  if (bytes > 0) Check(cudaMemsetAsync(block, 0, bytes, stream_));
}

void Device::Copy(void* to, const void* from, size_t bytes) const {
  if (bytes > 0) Check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream_));
}

void Device::CopyFromHost(void* to, const void* from, size_t bytes) const {
  // CUDA stages pageable memory before it returns, but would read pinned memory later.
  const std::string pageable(static_cast<const char*>(from), bytes);
  Check(cudaMemcpyAsync(to, pageable.data(), bytes, cudaMemcpyHostToDevice, stream_));
}

void Device::CopyToHost(void* to, const void* from, size_t bytes) const {
  Check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream_));
  Check(cudaStreamSynchronize(stream_));
}

void CheckRoomFor(const Device&, int64_t entries, size_t value_bytes) {
  if (entries <= 1 << 30) return;  // Asking the driver would show in the time of fewer.
  size_t free_bytes, total_bytes;
  Check(cudaMemGetInfo(&free_bytes, &total_bytes));
  CheckEntriesFit(entries, value_bytes, total_bytes);
}

void PrefixSum(const Device& device, int64_t* values, int64_t count) {
  // Older versions of CUB count in 32 bits. Pieces overlap by an element, which carries the sum.
  constexpr int64_t kMaxPiece = 1 << 30;
  for (int64_t first = 0; first + 1 < count; first += kMaxPiece - 1) {
    int64_t* piece = values + first;
    const int size = std::min(count - first, kMaxPiece);
    RunCub(device, [&](void* workspace, size_t& bytes) {
      return cub::DeviceScan::InclusiveSum(workspace, bytes, piece, piece, size, device.stream());
    });
  }
}

}  // namespace tf_csr_ops::cuda
