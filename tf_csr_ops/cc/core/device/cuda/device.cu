#include <algorithm>
#include <cstdlib>
#include <cub/device/device_scan.cuh>
#include <utility>

#include "tf_csr_ops/cc/core/device/cuda/device.h"
#include "tf_csr_ops/cc/core/device/cuda/launch.cuh"
#include "tf_csr_ops/cc/core/device/cuda/mailbox.cuh"
#include "tf_csr_ops/cc/core/device/cuda/uploads.cuh"

namespace tf_csr_ops::cuda {

namespace {

// The tests simulate a smaller GPU with this setting. It is not a public one.
int SharedBytesCap() {
  constexpr const char* kVariable = "TF_CSR_OPS_TEST_SHARED_KB";
  constexpr int kLeast = 64, kMost = 1024;  // No GPU that the kernels serve has less.
  static const int cap = [&] {
    const char* text = std::getenv(kVariable);
    const int kilobytes = text && *text ? std::atoi(text) : kMost;
    if (kilobytes < kLeast || kilobytes > kMost) {
      Reject(kVariable, " must be from ", kLeast, " to ", kMost, ", not '", text, "'");
    }
    return kilobytes << 10;
  }();
  return cap;
}

// Bytes that travel as a kernel's argument. All arguments together may have 4 KiB.
struct Parcel {
  std::byte bytes[4000];
};

__global__ void UnpackKernel(const __grid_constant__ Parcel parcel, int size, std::byte* to) {
  if (GridThread() < size) to[GridThread()] = parcel.bytes[GridThread()];
}

// A graph keeps the arguments of its kernels. It would not keep the source of a copy from the host,
// which is gone by the time of a replay.
void UploadInArguments(const Device& device, void* to, const void* from, size_t bytes) {
  Parcel parcel{};
  for (size_t first = 0; first < bytes; first += sizeof(parcel)) {
    const int size = std::min(bytes - first, sizeof(parcel));
    std::copy_n(static_cast<const std::byte*>(from) + first, size, parcel.bytes);
    Launch(device, UnpackKernel, {CeilDiv(size, kBlockSize)}, parcel, size,
           static_cast<std::byte*>(to) + first);
  }
}

__global__ void PostKernel(const uint32_t* words, Mailbox::Address address) {
  address.PostWord(threadIdx.x, words[threadIdx.x]);
}

}  // namespace

Device::Device(MemoryPool pool, Stream stream, Capture* capture)
    : pool_(std::move(pool)), stream_(stream), capture_(capture) {
  Check(cudaGetDevice(&ordinal_));
  multiprocessors_ = Attribute(cudaDevAttrMultiProcessorCount, ordinal_);
  max_shared_bytes_ =
      std::min(Attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, ordinal_), SharedBytesCap());
}

void Device::Zero(void* block, size_t bytes) const {
  if (bytes > 0 && !is_dry_run()) Check(cudaMemsetAsync(block, 0, bytes, stream_));
}

void Device::Copy(void* to, const void* from, size_t bytes) const {
  if (bytes == 0 || is_dry_run()) return;
  Check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream_));
}

void Device::CopyFromHost(void* to, const void* from, size_t bytes) const {
  // One launch also takes the host less time than a copy and its event do.
  if (capture_ || bytes <= sizeof(Parcel)) return UploadInArguments(*this, to, from, bytes);
  static auto* const uploads = new Uploads;  // Never freed: a copy may be under way at exit.
  uploads->Start(to, from, bytes, stream_);
}

void Device::CopyToHost(void* to, const void* from, size_t bytes) const {
  if (capture_) throw CannotCapture();
  const bool is_in_words = (reinterpret_cast<uintptr_t>(from) | bytes) % sizeof(uint32_t) == 0;
  if (is_in_words && bytes > 0 && bytes <= Mailbox::kMaxWords * sizeof(uint32_t)) {
    const int words = bytes / sizeof(uint32_t);
    Mailbox mailbox(*this, bytes);
    Launch(*this, PostKernel, {1, words}, static_cast<const uint32_t*>(from), mailbox.address());
    return mailbox.Receive(to);
  }
  Check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream_));
  Check(cudaStreamSynchronize(stream_));
}

// This refuses only what could never fit. The allocator refuses the rest.
void CheckRoomFor(const Device& device, int64_t entries, size_t value_bytes) {
  if (entries <= kEntriesThatAlwaysFit) return;
  if (const std::optional<MemoryLimit> limit = device.pool().limit()) {
    return CheckEntriesFit(entries, value_bytes, *limit);
  }
  // cudaMemGetInfo is slow, so only a result that takes far longer to form asks it.
  constexpr int64_t kEntriesWorthAsking = 1 << 30;
  if (entries <= kEntriesWorthAsking) return;
  size_t free_bytes, total_bytes;
  Check(cudaMemGetInfo(&free_bytes, &total_bytes));
  CheckEntriesFit(entries, value_bytes, {total_bytes, "the GPU's memory"});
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
