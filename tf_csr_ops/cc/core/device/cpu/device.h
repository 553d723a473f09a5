// The host as the kernels see it: the caller's memory and the caller's threads.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "tf_csr_ops/cc/core/base/memory.h"
#include "tf_csr_ops/cc/core/device/cpu/crew.h"
#include "tf_csr_ops/cc/core/device/device.h"

namespace tf_csr_ops::cpu {

// The least work to wake a thread for, in the units of TaskCount. Smaller tasks would take no
// longer than waking a thread does, and larger ones would leave threads idle on small inputs.
inline constexpr int64_t kMinTaskWork = 1 << 15;

// The size of this processor's vector registers: 16, 32 or 64 bytes.
int WidestVectorBytes();

// It is meant to last for one op, since it keeps the op's threads at hand (crew.h).
class Device {
 public:
  using Scheduler = Crew::Scheduler;
  // Whether the caller has given up on the result. Any thread may ask, and often.
  using CancellationCheck = std::function<bool()>;

  // `threads` includes the calling thread.
  Device(Allocator allocator, int threads, Scheduler scheduler,
         int vector_bytes = WidestVectorBytes(), CancellationCheck is_cancelled = nullptr);
  Device(const Device&) = delete;
  ~Device() { crew_->Dismiss(); }

  const Allocator& allocator() const { return allocator_; }
  int threads() const { return threads_; }
  int vector_bytes() const { return vector_bytes_; }

  // RunTasks calls it before each task. A task that can take long calls it too, now and then.
  void ThrowIfCancelled() const {
    if (is_cancelled_ && is_cancelled_()) Fail(ErrorCode::kCancelled, "the op was cancelled");
  }

  // Runs tasks [0, count), each on the next free worker in [0, threads), and rethrows the first
  // exception. The caller works too and waits only for tasks under way, so a pool that is busy, or
  // that the caller belongs to, cannot deadlock it.
  void RunTasks(int64_t count, const std::function<void(int64_t task, int worker)>& run) const;

  // How many tasks to cut `work` into, in units of about a nanosecond or two. The answer may
  // grow during an op, as more of its threads are awake.
  int64_t TaskCount(int64_t work) const;

  // Starts to wake the threads that this much work is worth. An op whose first steps are small can
  // call it before them, so that the threads are there for its main step.
  void ExpectWork(int64_t work) const { crew_->Call(TaskCount(work)); }

  void Zero(void* block, size_t bytes) const;
  void Copy(void* to, const void* from, size_t bytes) const;

 private:
  Allocator allocator_;
  int threads_;
  std::shared_ptr<Crew> crew_;
  int vector_bytes_;
  CancellationCheck is_cancelled_;
};

// Calls run(worker, task) on tasks [0, count), where each thread has its own copy of `fresh`.
template <typename Worker, typename Run>
void RunTasksWith(const Device& device, int64_t count, const Worker& fresh, Run run) {
  struct alignas(128) Isolated {  // Threads that write to one cache line slow each other.
    Worker worker;
  };
  std::vector<Isolated> workers(std::min<int64_t>(device.threads(), count), {fresh});
  device.RunTasks(count, [&](int64_t task, int thread) { run(workers[thread].worker, task); });
}

// Where the given one of `parts` equal parts of [0, count) starts.
inline int64_t PartStart(int64_t count, int64_t part, int64_t parts) {
  return count / parts * part + count % parts * part / parts;
}

// Calls visit(begin, end) on ranges that cover [0, count), where each step is `work_each` for
// TaskCount. The default is for loops of a few operations a step.
void ForEachRange(const Device& device, int64_t count,
                  const std::function<void(int64_t begin, int64_t end)>& visit,
                  int64_t work_each = 1);

template <typename Visit>
void ForEach(const Device& device, int64_t count, Visit visit) {
  ForEachRange(device, count, [&](int64_t begin, int64_t end) {
    const Visit local = visit;  // A local copy can stay in registers: no store can alias it.
    for (int64_t i = begin; i < end; ++i) local(i);
  });
}

// The least index in [0, count) at which `holds`, or `count`.
template <typename Predicate>
int64_t FindFirst(const Device& device, int64_t count, Predicate holds) {
  std::mutex mutex;
  int64_t first = count;
  ForEachRange(device, count, [&](int64_t begin, int64_t end) {
    while (begin < end && !holds(begin)) ++begin;
    const std::lock_guard lock(mutex);
    if (begin < end) first = std::min(first, begin);
  });
  return first;
}

inline int64_t ReadOnHost(const Device&, const int64_t* value) { return *value; }

// The host needs no copy, so `elements` must outlive the result.
template <typename T>
Array<const T> OnDevice(const Device&, const std::vector<T>& elements) {
  return Borrow(elements.data());
}

// The size of a transparent huge page on x86-64.
inline constexpr size_t kHugePageBytes = 2 << 20;

// Asks for huge pages under a large block that is about to be written for the first time: faulting
// it in 4 KB at a time can cost more than computing its contents.
void PreferHugePages(void* block, size_t bytes);

}  // namespace tf_csr_ops::cpu
