#include <algorithm>
#include <chrono>
#include <mutex>
#include <vector>

#include "tf_csr_ops/cc/core/device/cuda/launch.cuh"
#include "tf_csr_ops/cc/core/device/cuda/mailbox.cuh"

namespace tf_csr_ops::cuda {
namespace {

// Pinning memory is slow, so the letters of a mailbox are used again once its message has come.
// After an error they are not, because a kernel might still write to them.
class LetterPool {
 public:
  uint64_t* Take() {
    const std::lock_guard lock(mutex_);
    uint64_t* letters;
    if (free_.empty()) {
      // Every GPU can write to such memory, at the address that it has on the host.
      Check(cudaHostAlloc(&letters, Mailbox::kMaxWords * sizeof(uint64_t),
                          cudaHostAllocPortable | cudaHostAllocMapped));
    } else {
      letters = free_.back();
      free_.pop_back();
    }
    return letters;
  }

  void Give(uint64_t* letters) {
    const std::lock_guard lock(mutex_);
    free_.push_back(letters);
  }

 private:
  std::mutex mutex_;
  std::vector<uint64_t*> free_;
};

LetterPool& Pool() {
  static auto* const pool = new LetterPool;  // Never freed: an op may still be running at exit.
  return *pool;
}

}  // namespace

Mailbox::Mailbox(const Device& device, size_t bytes)
    : stream_(device.stream()), words_(bytes / sizeof(uint32_t)) {
  if (device.capture()) throw CannotCapture();
  letters_ = Pool().Take();
  std::fill_n(letters_, words_, 0);
}

void Mailbox::Receive(void* to) {
  // A longer wait is left to CUDA, which can let the thread sleep, and which reports a fault on the
  // GPU. What watching saves is by then under a hundredth of the whole.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(1);
  const volatile uint64_t* letters = letters_;
  for (int i = 0; i < words_; ++i) {
    while (letters[i] == 0 && std::chrono::steady_clock::now() < deadline) continue;
    if (letters[i] == 0) Check(cudaStreamSynchronize(stream_));
    if (letters[i] == 0) Fail(ErrorCode::kInternal, "a kernel has not posted its message");
    const uint32_t word = letters[i];
    std::memcpy(static_cast<uint32_t*>(to) + i, &word, sizeof(word));
  }
  Pool().Give(letters_);
}

}  // namespace tf_csr_ops::cuda
