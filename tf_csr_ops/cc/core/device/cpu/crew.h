// The threads that work on one op.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

namespace tf_csr_ops::cpu {

// An op is a series of parallel *steps*, and waking a pool's threads can take longer than a step.
// So a thread that has joined the crew as a *helper* stays for the next step. It goes back to the
// pool when the op ends, or when it has had nothing to do for a short time.
//
// Each thread is a numbered *worker*, and the op's own thread is worker 0. The helpers share the
// ownership of the crew, because one of them may start only after the op has ended.
class Crew : public std::enable_shared_from_this<Crew> {
 public:
  // Runs a closure on another thread, at any later time.
  using Scheduler = std::function<void(std::function<void()>)>;
  using Task = std::function<void(int64_t task, int worker)>;

  Crew(int threads, Scheduler scheduler) : scheduler_(std::move(scheduler)), is_called_(threads) {}

  // Has helpers woken until there are at least this many workers, and does not wait for them.
  void Call(int64_t workers);

  int workers() const { return wanted_; }

  // One step, as Device::RunTasks describes it.
  void Run(int64_t count, const Task& run);

  // Sends the helpers back to the pool. The scheduler is not used after this returns.
  void Dismiss();

 private:
  void WakeSome();
  void Help(int worker);
  bool HasTaskFor(int worker) const { return next_ < end_ && worker < seats_; }
  void Work(int worker);

  const Scheduler scheduler_;
  std::vector<std::atomic<bool>> is_called_;  // By worker: whether it is here or on its way.
  std::atomic<int> wanted_{1};                // The most workers that have been called for.
  // The workers that the last call has yet to reach. Each is reached once, or helpers that come
  // late would keep waking those that have left.
  std::atomic<int> next_to_wake_{1}, wake_end_{1};
  std::atomic<int> waking_{0};  // How many threads may be using the scheduler.
  std::atomic<bool> is_dismissed_{false}, is_in_step_{false};

  // Tasks are numbered on from one step to the next, so a helper that is late for a step cannot
  // take a task of the next one by mistake. A step lasts until all its tasks have finished, so
  // `run_` and `begin_` stay as they are for a thread that has taken one.
  const Task* run_ = nullptr;
  int64_t begin_ = 0;                // The step's first task.
  std::atomic<int> seats_{0};        // Only workers below this number take part in the step.
  std::atomic<int64_t> end_{0};      // The number after the step's last task.
  std::atomic<int64_t> next_{0};     // The first task that no thread has taken.
  std::atomic<bool> failed_{false};  // Whether a task of the step has thrown `error_`.
  std::exception_ptr error_;

  // It has a cache line of its own, since worker 0 polls it while the others take tasks.
  alignas(128) std::atomic<int64_t> finished_{0};
  std::mutex mutex_;
  std::condition_variable step_finished_;
};

}  // namespace tf_csr_ops::cpu
