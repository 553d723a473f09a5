#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "tf_csr_ops/cc/core/device/cuda/launch.cuh"

namespace tf_csr_ops::cuda {

// Copies from the host to a GPU, for which neither the host nor the stream has to wait.
//
// CUDA may read the source of an asynchronous copy at any time until the stream gets there. So each
// upload has its own copy of the bytes, and an event that tells when the stream has passed it. A
// later upload frees it.
class Uploads {
 public:
  void Start(void* to, const void* from, size_t bytes, cudaStream_t stream) {
    const auto* first = static_cast<const std::byte*>(from);
    std::list<Upload> started;
    const Upload& upload = started.emplace_back(Upload{{first, first + bytes}, NewEvent()});
    Check(cudaMemcpyAsync(to, upload.source.data(), bytes, cudaMemcpyHostToDevice, stream));
    Check(cudaEventRecord(upload.copied.get(), stream));

    const std::lock_guard lock(mutex_);
    // Only the oldest are asked about, so that a long queue does not make each upload slow.
    while (!under_way_.empty() && HasFinished(under_way_.front())) under_way_.pop_front();
    under_way_.splice(under_way_.end(), started);
  }

 private:
  using Event = std::shared_ptr<CUevent_st>;

  struct Upload {
    std::vector<std::byte> source;
    Event copied;
  };

  static Event NewEvent() {
    cudaEvent_t event;
    Check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    return {event, cudaEventDestroy};
  }

  static bool HasFinished(const Upload& upload) {
    const cudaError_t status = cudaEventQuery(upload.copied.get());
    if (status != cudaSuccess) cudaGetLastError();  // Clears it for the next launch.
    return status != cudaErrorNotReady;
  }

  std::mutex mutex_;
  std::list<Upload> under_way_;  // Oldest first.
};

}  // namespace tf_csr_ops::cuda
