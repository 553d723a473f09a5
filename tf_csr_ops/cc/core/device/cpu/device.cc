#include "tf_csr_ops/cc/core/device/cpu/device.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <numeric>
#include <vector>

namespace tf_csr_ops::cpu {
namespace {

// More tasks even out wrong estimates of work and threads that start late. Fewer tasks take less
// bookkeeping.
constexpr int64_t kTasksPerThread = 16;
// A thread that an earlier step has woken is worth a task of this much work. Smaller ones would
// take no longer than handing them over. On sixteen Xeon cores, tasks of this size instead of
// kMinTaskWork saved up to 15% of a sparse product of a few milliseconds.
constexpr int64_t kMinWorkWhenAwake = kMinTaskWork / 4;
// A cancellation is noticed between tasks, so none should take more than about a tenth of a second.
constexpr int64_t kMaxTaskWork = 1 << 26;
// Callers keep a few words for each task, so their number needs a bound. With this one, tasks
// exceed kMaxTaskWork only in an op that takes hours.
constexpr int64_t kMaxTasks = 1 << 16;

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

Device::Device(Allocator allocator, int threads, Scheduler scheduler, int vector_bytes,
               CancellationCheck is_cancelled)
    : allocator_(std::move(allocator)),
      threads_(threads),
      crew_(std::make_shared<Crew>(threads, std::move(scheduler))),
      vector_bytes_(vector_bytes),
      is_cancelled_(std::move(is_cancelled)) {}

void Device::RunTasks(int64_t count, const std::function<void(int64_t, int)>& run) const {
  const auto run_unless_cancelled = [&](int64_t task, int worker) {
    ThrowIfCancelled();
    run(task, worker);
  };
  count == 1 ? run_unless_cancelled(0, 0) : crew_->Run(count, run_unless_cancelled);
}

int64_t Device::TaskCount(int64_t work) const {
  const int64_t for_balance =
      threads_ == 1 ? 1 : std::clamp<int64_t>(work / kMinTaskWork, 1, threads_ * kTasksPerThread);
  const int64_t for_crew = std::min<int64_t>(work / kMinWorkWhenAwake, crew_->workers());
  return std::max({for_balance, for_crew, std::min(work / kMaxTaskWork, kMaxTasks)});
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
                  const std::function<void(int64_t, int64_t)>& visit, int64_t work_each) {
  const int64_t parts = device.TaskCount(count * work_each);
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
