#include "tf_csr_ops/cc/core/device/cpu/device.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstring>
#include <exception>
#include <memory>
#include <mutex>
#include <numeric>
#include <vector>

#include "tf_csr_ops/cc/core/device/cpu/spin.h"

namespace tf_csr_ops::cpu {
namespace {

// More tasks even out wrong estimates of work and threads that start late. Fewer tasks take less
// bookkeeping.
constexpr int64_t kTasksPerThread = 16;
// A cancellation is noticed between tasks, so none should take more than about a tenth of a second.
constexpr int64_t kMaxTaskWork = 1 << 26;
// Callers keep a few words for each task, so their number needs a bound. With this one, tasks
// exceed kMaxTaskWork only in an op that takes hours.
constexpr int64_t kMaxTasks = 1 << 16;

// The tasks of one RunTasks. The pool's threads share its ownership, because one of them may start
// only after the caller has returned.
class TaskQueue {
 public:
  TaskQueue(const Device& device, int64_t count, const std::function<void(int64_t, int)>& run)
      : device_(device), count_(count), run_(run), unfinished_(count) {}

  void Work(int worker) {
    int64_t finished = 0;
    for (int64_t task; (task = next_++) < count_; ++finished) {
      try {
        if (failed_) continue;
        device_.ThrowIfCancelled();
        run_(task, worker);
      } catch (...) {
        if (!failed_.exchange(true)) error_ = std::current_exception();
      }
    }
    if (finished == 0 || (unfinished_ -= finished) > 0) return;
    const std::lock_guard lock(mutex_);
    all_finished_.notify_one();
  }

  void Wait() {
    if (const auto is_finished = [&] { return unfinished_ == 0; }; !SpinUntil(is_finished)) {
      std::unique_lock lock(mutex_);
      all_finished_.wait(lock, is_finished);
    }
    if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
  }

 private:
  const Device& device_;  // Like `run_`, it is used only while the caller waits.
  const int64_t count_;
  const std::function<void(int64_t, int)>& run_;
  std::atomic<int64_t> next_{0};
  std::atomic<bool> failed_{false};
  std::exception_ptr error_;
  std::mutex mutex_;
  std::condition_variable all_finished_;
  std::atomic<int64_t> unfinished_;
};

}  // namespace

int WidestVectorBytes() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("bmi2")) {
    return __builtin_cpu_supports("avx512vl") ? 64 : 32;
  }
#endif
  return 16;
}

void Device::RunTasks(int64_t count, const std::function<void(int64_t, int)>& run) const {
  if (count == 1) {
    ThrowIfCancelled();
    return run(0, 0);
  }
  const auto queue = std::make_shared<TaskQueue>(*this, count, run);
  try {
    for (int worker = 1; worker < std::min<int64_t>(threads_, count); ++worker) {
      scheduler_([queue, worker] { queue->Work(worker); });
    }
  } catch (const std::exception&) {
    // The pool could not take another closure. Workers that have started still use `run`, so we
    // must wait for them, and the tasks can finish without more.
  }
  queue->Work(0);
  queue->Wait();
}

int64_t Device::TaskCount(int64_t work) const {
  const int64_t for_balance =
      threads_ == 1 ? 1 : std::clamp<int64_t>(work / kMinTaskWork, 1, threads_ * kTasksPerThread);
  return std::max(for_balance, std::min(work / kMaxTaskWork, kMaxTasks));
}

void Device::Copy(void* to, const void* from, size_t bytes) const {
  if (bytes > 0) std::memcpy(to, from, bytes);
}

void Device::Zero(void* block, size_t bytes) const {
  if (bytes == 0) return;
  PreferHugePages(block, bytes);
  // With more, a second thread would join only for larger blocks. With less, it would be woken for
  // too little.
  constexpr int kBytesPerUnitOfWork = 16;
  const int64_t parts = TaskCount(bytes / kBytesPerUnitOfWork);
  RunTasks(parts, [&](int64_t part, int) {
    const int64_t begin = PartStart(bytes, part, parts), end = PartStart(bytes, part + 1, parts);
    std::memset(static_cast<std::byte*>(block) + begin, 0, end - begin);
  });
}

void ForEachRange(const Device& device, int64_t count,
                  const std::function<void(int64_t, int64_t)>& visit) {
  const int64_t parts = device.TaskCount(count);
  device.RunTasks(parts, [&](int64_t part, int) {
    visit(PartStart(count, part, parts), PartStart(count, part + 1, parts));
  });
}

void PrefixSum(const Device& device, int64_t* values, int64_t count) {
  // In parallel it takes two passes, which pays only on long arrays. So the work is understated,
  // and the more so, the later other threads join.
  constexpr int kValuesPerUnitOfWork = 8;
  const int64_t parts = device.TaskCount(count / kValuesPerUnitOfWork);
  const auto start = [&](int64_t part) { return values + PartStart(count, part, parts); };
  std::vector<int64_t> carries(parts, 0);
  device.RunTasks(parts - 1, [&](int64_t part, int) {
    carries[part + 1] = std::accumulate(start(part), start(part + 1), int64_t{0});
  });
  std::partial_sum(carries.begin(), carries.end(), carries.begin());
  device.RunTasks(parts, [&](int64_t part, int) {
    std::inclusive_scan(start(part), start(part + 1), start(part), std::plus(), carries[part]);
  });
}

void PreferHugePages(void* block, size_t bytes) {
  if (!std::align(kHugePageBytes, kHugePageBytes, block, bytes)) return;
  // This is only a hint, so a failure is harmless.
  madvise(block, bytes / kHugePageBytes * kHugePageBytes, MADV_HUGEPAGE);
}

}  // namespace tf_csr_ops::cpu
