// Launching kernels, and checking what CUDA answers.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <cstdint>

#include "tf_csr_ops/cc/core/base/error.h"
#include "tf_csr_ops/cc/core/base/host_device.h"
#include "tf_csr_ops/cc/core/device/cuda/device.h"

namespace tf_csr_ops::cuda {

// The threads of a block, unless a kernel has its own reasons. Larger blocks take fewer atomics in
// a block-wide sum, and smaller ones fill the multiprocessors more evenly.
inline constexpr int kBlockSize = 256;

inline void Check(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // This clears it, or the next launch would report it again.
  Fail(status == cudaErrorMemoryAllocation ? ErrorCode::kResourceExhausted : ErrorCode::kInternal,
       "CUDA failed: ", cudaGetErrorString(status));
}

inline int Attribute(cudaDeviceAttr attribute, int ordinal) {
  int value;
  Check(cudaDeviceGetAttribute(&value, attribute, ordinal));
  return value;
}

// For __launch_bounds__, which must not ask for more threads than a multiprocessor holds. That is
// 1,024 on Turing, and at least 1,536 on the other architectures.
constexpr int ResidentBlocks(int wanted, int threads_per_block) {
#if __CUDA_ARCH__ == 750
  constexpr int kResidentThreads = 1024;
#else
  constexpr int kResidentThreads = 1536;
#endif
  return std::min(wanted, kResidentThreads / threads_per_block);
}

// Lets a kernel have `dynamic_bytes` of shared memory beside its static variables. Together they
// get more than 48 KiB only on request.
template <typename Kernel>
void AllowSharedBytes(const Device& device, Kernel kernel, int dynamic_bytes) {
  cudaFuncAttributes attributes;
  Check(cudaFuncGetAttributes(&attributes, kernel));
  // CUDA checks this too, but not against the smaller limit of a simulated GPU.
  if (const int bytes = attributes.sharedSizeBytes + dynamic_bytes;
      bytes > device.max_shared_bytes()) {
    Fail(ErrorCode::kInternal, "a kernel needs ", bytes,
         " bytes of shared memory, but the GPU has ", device.max_shared_bytes());
  }
  if (dynamic_bytes > attributes.maxDynamicSharedSizeBytes) {
    // It asks for all there is, so that no thread can lower the limit that another has just raised.
    Check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               device.max_shared_bytes() - attributes.sharedSizeBytes));
  }
}

// The size of a launch.
struct Grid {
  int64_t blocks;
  int threads = kBlockSize;
  int shared_bytes = 0;
  // The blocks are launched once for each *layer*, and GridLayer tells a block its own. The number
  // may be rounded up, so a kernel must skip layers beyond those it asked for.
  int64_t layers = 1;
};

template <typename... Parameters, typename... Arguments>
void Launch(const Device& device, void (*kernel)(Parameters...), Grid grid,
            const Arguments&... arguments) {
  constexpr int64_t kMaxHeight = 65535;  // CUDA's limit on gridDim.y.
  if (grid.blocks == 0 || grid.layers == 0 || device.is_dry_run()) return;
  if (grid.blocks > INT32_MAX) Fail(ErrorCode::kInternal, "a grid of ", grid.blocks, " blocks");
  if (grid.shared_bytes > 0) AllowSharedBytes(device, kernel, grid.shared_bytes);
  const int64_t depth = CeilDiv(grid.layers, kMaxHeight);
  const dim3 blocks(grid.blocks, CeilDiv(grid.layers, depth), depth);
  kernel<<<blocks, grid.threads, grid.shared_bytes, device.stream()>>>(arguments...);
  Check(cudaGetLastError());
}

// Enough blocks of kBlockSize to occupy the GPU. More would only queue behind these, and fewer
// would leave too few warps to hide the wait for memory.
inline int64_t BlocksToFill(const Device& device) {
  constexpr int kBlocksPerMultiprocessor = 8;
  return device.multiprocessors() * kBlocksPerMultiprocessor;
}

// For a grid-stride loop over `count` elements.
inline Grid StridedGrid(const Device& device, int64_t count) {
  return {std::min(CeilDiv<int64_t>(count, kBlockSize), BlocksToFill(device))};
}

__device__ inline int64_t GridThread() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ inline int64_t GridSize() { return int64_t{gridDim.x} * blockDim.x; }
__device__ inline uint32_t GridLayer() { return blockIdx.z * gridDim.y + blockIdx.y; }

template <typename Visit>
__global__ void ForEachKernel(int64_t count, Visit visit) {
  for (int64_t i = GridThread(); i < count; i += GridSize()) visit(i);
}

template <typename Visit>
void ForEach(const Device& device, int64_t count, Visit visit) {
  Launch(device, ForEachKernel<Visit>, StridedGrid(device, count), count, visit);
}

template <typename Visit>
struct AsRangeOfOne {
  __device__ void operator()(int64_t i) const { visit(i, i + 1); }

  Visit visit;
};

// Calls visit(begin, end) with each index as a range of its own.
template <typename Visit>
void ForEachRange(const Device& device, int64_t count, Visit visit) {
  ForEach(device, count, AsRangeOfOne<Visit>{visit});
}

template <typename Predicate>
__global__ void FindFirstKernel(int64_t count, Predicate holds, unsigned long long* from_end) {
  int64_t i = GridThread();
  while (i < count && !holds(i)) i += GridSize();
  if (i < count) atomicMax(from_end, count - i);
}

// The least index in [0, count) at which `holds`, or `count`. Waits for the stream.
template <typename Predicate>
int64_t FindFirst(const Device& device, int64_t count, Predicate holds) {
  // The index is stored as its distance from the end, so that cleared memory means "none".
  const auto storage = Allocate<unsigned long long>(device.allocator(), 1);
  device.Zero(storage.get(), sizeof(storage[0]));
  Launch(device, FindFirstKernel<Predicate>, StridedGrid(device, count), count, holds,
         storage.get());
  return count - ReadOnHost(device, storage.get());
}

// Runs a device-wide CUB algorithm: once to learn its workspace, then with it.
template <typename Algorithm>
void RunCub(const Device& device, Algorithm algorithm) {
  size_t bytes = 0;
  Check(algorithm(nullptr, bytes));
  const auto workspace = Allocate<std::byte>(device.allocator(), bytes);
  if (!device.is_dry_run()) Check(algorithm(workspace.get(), bytes));
}

}  // namespace tf_csr_ops::cuda
