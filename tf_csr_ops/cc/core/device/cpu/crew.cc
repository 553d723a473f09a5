#include "tf_csr_ops/cc/core/device/cpu/crew.h"

#include <algorithm>
#include <thread>

#include "tf_csr_ops/cc/core/device/cpu/spin.h"

namespace tf_csr_ops::cpu {
namespace {

// Each thread wakes up to this many others, which wake the rest. With more, it begins its own work
// later. With fewer, the last helper is at the end of a longer chain of wake-ups. On sixteen Xeon
// cores, 2 and 15 were both 2% to 4% slower, which is about the noise.
constexpr int kWakesPerThread = 4;

}  // namespace

void Crew::Call(int64_t workers) {
  const int count = std::min<int64_t>(workers, is_called_.size());
  wanted_ = std::max<int>(wanted_, count);
  // An earlier call that is still being passed on is not cut short.
  wake_end_ = next_to_wake_ < wake_end_ ? std::max<int>(wake_end_, count) : count;
  next_to_wake_ = 1;
  WakeSome();
}

void Crew::Run(int64_t count, const Task& run) {
  if (is_in_step_.exchange(true)) {  // A task has begun a step of its own, which it runs alone.
    for (int64_t task = 0; task < count; ++task) run(task, 0);
    return;
  }
  run_ = &run;
  begin_ = end_;
  seats_ = std::min<int64_t>(count, is_called_.size());
  end_ += count;
  Call(count);
  Work(0);
  if (const auto is_finished = [&] { return finished_ == end_; }; !SpinUntil(is_finished)) {
    std::unique_lock lock(mutex_);
    step_finished_.wait(lock, is_finished);
  }
  const std::exception_ptr error = std::exchange(error_, nullptr);
  failed_ = false;
  is_in_step_ = false;
  if (error) std::rethrow_exception(error);
}

void Crew::Dismiss() {
  is_dismissed_ = true;
  while (waking_ > 0) std::this_thread::yield();
}

void Crew::WakeSome() {
  ++waking_;
  for (int worker, woken = 0; woken < kWakesPerThread && (worker = next_to_wake_++) < wake_end_;) {
    if (is_dismissed_ || is_called_[worker] || is_called_[worker].exchange(true)) continue;
    ++woken;
    try {
      scheduler_([crew = shared_from_this(), worker] { crew->Help(worker); });
    } catch (const std::exception&) {
      // The pool could not take another closure. The tasks can finish without this helper.
    }
  }
  --waking_;
}

void Crew::Help(int worker) {
  WakeSome();
  do {
    while (SpinUntil([&] { return is_dismissed_ || HasTaskFor(worker); }) && !is_dismissed_) {
      Work(worker);
    }
    is_called_[worker] = false;
    // A step that began just now has counted on this helper, and has not called another.
  } while (HasTaskFor(worker) && !is_called_[worker].exchange(true));
}

void Crew::Work(int worker) {
  int64_t finished = 0;
  for (int64_t task = next_; task < end_ && worker < seats_; task = next_) {
    if (!next_.compare_exchange_weak(task, task + 1)) continue;
    ++finished;
    try {
      if (!failed_) (*run_)(task - begin_, worker);
    } catch (...) {
      if (!failed_.exchange(true)) error_ = std::current_exception();
    }
  }
  if (finished == 0 || (finished_ += finished) < end_) return;
  const std::lock_guard lock(mutex_);
  step_finished_.notify_one();
}

}  // namespace tf_csr_ops::cpu
