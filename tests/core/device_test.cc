// What Python cannot arrange or see: a pool that never gets to its work, a failing allocator, an
// estimate that falls short, and a cancellation at a chosen moment.
#include "tf_csr_ops/cc/core/device/cpu/device.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <climits>
#include <cstdlib>
#include <functional>
#include <memory>
#include <numeric>
#include <thread>
#include <utility>
#include <vector>

#include "tests/core/expect.h"
#include "tf_csr_ops/cc/core/base/column_hash.h"
#include "tf_csr_ops/cc/core/format/format.h"
#include "tf_csr_ops/cc/core/masked/masked.h"
#include "tf_csr_ops/cc/core/spgemm/spgemm.h"

namespace tf_csr_ops {
namespace {

void OnNewThread(std::function<void()> closure) { std::thread(std::move(closure)).detach(); }

void TasksFinishWhileThePoolIsBusy() {
  std::vector<std::function<void()>> postponed;
  const cpu::Device device(nullptr, 4, [&](auto closure) { postponed.push_back(closure); });
  int64_t sum = 0;
  device.RunTasks(100, [&](int64_t task, int) { sum += task; });
  EXPECT(sum == 4950 && postponed.size() == 3);
  for (const auto& closure : postponed) closure();
  EXPECT(sum == 4950);
}

// No thread is asked for twice while it is on its way, and a late one may outlive the op.
void HelpersAreCalledOnceAndMayComeLate() {
  std::vector<std::function<void()>> postponed;
  {
    const cpu::Device device(nullptr, 3, [&](auto closure) { postponed.push_back(closure); });
    device.ExpectWork(1);
    EXPECT(postponed.empty());
    for (int step = 0; step < 5; ++step) device.RunTasks(10, [](int64_t, int) {});
  }
  EXPECT(postponed.size() == 2);
  for (const auto& closure : std::exchange(postponed, {})) closure();
  EXPECT(postponed.empty());
}

// Each helper comes after the one before it has left, as on a machine with fewer cores than
// threads.
void HelpersThatHaveLeftAreWokenOnlyForAnotherStep() {
  constexpr int kThreads = 16;
  std::vector<std::function<void()>> postponed;
  const cpu::Device device(nullptr, kThreads, [&](auto closure) { postponed.push_back(closure); });
  for (const size_t tasks : {kThreads, 2}) {
    device.RunTasks(tasks, [](int64_t, int) {});
    for (size_t i = 0; i < postponed.size() && i < kThreads; ++i) {
      const auto closure = postponed[i];  // A copy, since the call may add to the vector.
      closure();
    }
    EXPECT(std::exchange(postponed, {}).size() == tasks - 1);
  }
}

// Steps of all sizes follow each other, some after the helpers have left, and some fail.
void EachTaskOfEachStepRunsOnceOnAWorkerOfItsOwn() {
  constexpr int kThreads = 7;
  const cpu::Device device(nullptr, kThreads, OnNewThread);
  for (int step = 0; step < 2000; ++step) {
    if (step % 100 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    const int count = step % 23;
    const bool fails = step % 7 == 0 && count > 0;
    std::vector<int> runs(count);
    std::vector<std::atomic<bool>> is_busy(std::min(count, kThreads));
    try {
      device.RunTasks(count, [&](int64_t task, int worker) {
        EXPECT(!is_busy.at(worker).exchange(true));
        if (step % 5 == 0) std::this_thread::yield();
        device.RunTasks(2, [&](int64_t inner, int) {
          if (inner == 1) ++runs[task];
        });
        is_busy[worker] = false;
        if (fails && task == count / 2) Reject("a task failed");
      });
      EXPECT(!fails && runs == std::vector<int>(count, 1));
    } catch (const Error&) {
      EXPECT(fails);
    }
  }
}

void PrefixSumMatchesTheSerialOne() {
  const cpu::Device device(nullptr, 5, OnNewThread);
  for (const int64_t count : {0, 1, 1000, 3'000'001}) {
    std::vector<int64_t> values(count), expected(count);
    std::iota(values.begin(), values.end(), 1);
    std::partial_sum(values.begin(), values.end(), expected.begin());
    cpu::PrefixSum(device, values.data(), count);
    EXPECT(values == expected);
  }
}

// A square matrix of ones.
class Ones {
 public:
  explicit Ones(int32_t size) : size_(size) {}

  // With the columns [begin, end).
  void AddRow(int32_t begin, int32_t end) {
    for (int32_t col = begin; col < end; ++col) cols_.push_back(col);
    row_pointers_.push_back(cols_.size());
    values_.resize(cols_.size(), 1);
  }

  void ReverseColumns() { std::reverse(cols_.begin(), cols_.end()); }

  // Rows that were not added are empty.
  UncheckedCsr Finish() {
    row_pointers_.resize(size_ + 1, cols_.size());
    return {"m",
            Shape({size_, size_}),
            DType::kFloat32,
            row_pointers_.back(),
            row_pointers_.data(),
            cols_.data(),
            values_.data()};
  }

 private:
  int32_t size_;
  std::vector<int64_t> row_pointers_{0};
  std::vector<int32_t> cols_;
  std::vector<float> values_;
};

struct Squared {
  Squared(const cpu::Device& device, const UncheckedCsr& m, const SpgemmOptions& options = {}) {
    std::vector<int64_t> row_pointers(m.shape.rows() + 1);
    const auto allocate = [&](int64_t nnz) {
      was_counted = true;
      cols.resize(nnz);
      values.resize(nnz);
      return ResultEntries{cols.data(), values.data()};
    };
    const auto adopt = [&](int64_t nnz, Array<int32_t> new_cols, std::shared_ptr<void> new_values) {
      cols.assign(new_cols.get(), new_cols.get() + nnz);
      values.resize(nnz);
      std::copy_n(static_cast<float*>(new_values.get()), nnz, values.data());
    };
    cpu::Spgemm(device, m, m, options, {row_pointers.data(), allocate, adopt});
    EXPECT(row_pointers.back() == static_cast<int64_t>(cols.size()));
  }

  bool was_counted = false;
  std::vector<int32_t> cols;
  std::vector<float> values;
};

std::shared_ptr<void> Malloc(size_t bytes) { return {std::malloc(bytes), std::free}; }

// One row among many has most of the result's entries, so a sample is likely to miss it.
void AResultLargerThanItsEstimateIsFormedAgain() {
  constexpr int kBlock = 64, kRows = 1000, kSize = 100'000;
  int counted = 0;
  for (const int hub : {300, 500, 700}) {
    Ones ones(kSize);
    std::vector<float> expected;
    for (int row = 0; row < kRows; ++row) {
      row == hub ? ones.AddRow(kRows, kRows + 1) : ones.AddRow(0, kBlock);
      expected.insert(expected.end(), row == hub ? kSize - kRows - 1 : kBlock,
                      row == hub ? 1 : kBlock);
    }
    ones.AddRow(kRows + 1, kSize);
    const Squared product({Malloc, 3, OnNewThread}, ones.Finish());
    EXPECT(product.values == expected);
    counted += product.was_counted;
  }
  EXPECT(counted > 0);
}

Ones Full(int32_t size) {
  Ones ones(size);
  for (int row = 0; row < size; ++row) ones.AddRow(0, size);
  return ones;
}

void AProductFinishesWhileThePoolIsBusy() {
  constexpr int kSize = 200;
  const Squared product({Malloc, 4, [](auto) {}}, Full(kSize).Finish());
  EXPECT(!product.was_counted && product.values == std::vector<float>(kSize * kSize, kSize));
}

// Fails each allocation of a product in turn, on whichever thread makes it. Only the room for an
// estimated number of entries can be done without.
void AnyFailedAllocationIsReportedAndLeaksNothing() {
  constexpr int kSize = 120;
  Ones ones = Full(kSize);
  ones.ReverseColumns();
  int reported = 0, counted = 0;
  for (int failing = 0, finished = false; !finished; ++failing) {
    std::atomic<int> calls{0}, live{0};
    const Allocator allocator = [&](size_t bytes) -> std::shared_ptr<void> {
      if (calls++ == failing) return nullptr;
      ++live;
      return {std::malloc(bytes), [&](void* block) {
                std::free(block);
                --live;
              }};
    };
    try {
      const int threads = failing % 2 ? 3 : 1;
      const Squared product({allocator, threads, OnNewThread}, ones.Finish(),
                            {Transform::kTranspose});
      EXPECT(product.values == std::vector<float>(kSize * kSize, kSize));
      counted += product.was_counted;
      finished = calls <= failing;
    } catch (const Error& error) {
      EXPECT(error.code() == ErrorCode::kResourceExhausted);
      ++reported;
    }
    EXPECT(live == 0);
  }
  EXPECT(reported > 10 && counted > 0);
}

// Runs `op` whole, which must ask at least `least_checks` times whether it is cancelled. Then runs
// it again and says yes halfway, after which each thread may finish only what it has begun.
template <typename Op>
void ExpectCancellable(int threads, int least_checks, Op op) {
  std::atomic<int> checks{0}, allowed{INT_MAX};
  const cpu::Device device(Malloc, threads, OnNewThread, cpu::WidestVectorBytes(),
                           [&] { return checks++ >= allowed; });
  op(device);
  EXPECT(checks >= least_checks);
  allowed = checks.exchange(0) / 2;
  try {
    op(device);
    EXPECT(false);
  } catch (const Error& error) {
    EXPECT(error.code() == ErrorCode::kCancelled && checks <= allowed + 2 * threads);
  }
}

void ProductsNoticeACancellationWhileTheyRun() {
  constexpr int kSize = 4000, kRowSize = 16;
  Ones ones(kSize);
  for (int row = 0; row < kSize; ++row) ones.AddRow(row / 2, row / 2 + kRowSize);
  const UncheckedCsr input = ones.Finish();
  const ValidatedCsr valid = Validate(cpu::Device(Malloc, 1, nullptr), {input})[0];
  const CanonicalCsr m = RequireCanonical(valid);
  std::vector<float> by_a(m.nnz), by_b(m.nnz);
  for (const int threads : {1, 3}) {
    ExpectCancellable(threads, 50, [&](const cpu::Device& device) { Squared(device, input); });
    ExpectCancellable(threads, 50, [&](const cpu::Device& device) {
      cpu::SelectedSpgemm(device, valid, valid, {}, Selection(1, std::nullopt));
    });
    ExpectCancellable(threads, 50, [&](const cpu::Device& device) {
      MaskedProduct(device, m, m, m, {}, by_a.data());
    });
    ExpectCancellable(threads, 50, [&](const cpu::Device& device) {
      ProductGradients(device, m, m, m, {}, by_a.data(), by_b.data());
    });
  }
  // The products with a dense operand are asked only between their tasks.
  EXPECT(cpu::Device(Malloc, 1, nullptr).TaskCount(int64_t{1} << 36) >= 1000);
}

// A table is at most half full, where random columns take 1.5 probes each.
void EvenlySpacedColumnsDoNotCrowdAHashTable() {
  constexpr uint32_t kColumns = 2048, kSlots = 2 * kColumns;
  std::vector<uint32_t> strides(1000);
  std::iota(strides.begin(), strides.end(), 1);
  for (uint32_t stride = 1024; stride <= 1 << 20; stride *= 2) strides.push_back(stride);
  for (uint32_t last = 610, fibonacci = 987; fibonacci < 1 << 20;
       std::swap(last += fibonacci, fibonacci)) {
    strides.push_back(fibonacci);
  }
  for (const uint32_t stride : strides) {
    std::vector<bool> taken(kSlots);
    uint32_t probes = 0;
    for (uint32_t i = 0; i < kColumns; ++i, ++probes) {
      uint32_t slot = HashColumn(i * stride) >> (32 - CeilLog2(kSlots));
      for (; taken[slot]; slot = (slot + 1) % kSlots) ++probes;
      taken[slot] = true;
    }
    EXPECT(probes < 2.5 * kColumns);
  }
}

}  // namespace
}  // namespace tf_csr_ops

int main() {
  tf_csr_ops::TasksFinishWhileThePoolIsBusy();
  tf_csr_ops::HelpersAreCalledOnceAndMayComeLate();
  tf_csr_ops::HelpersThatHaveLeftAreWokenOnlyForAnotherStep();
  tf_csr_ops::EachTaskOfEachStepRunsOnceOnAWorkerOfItsOwn();
  tf_csr_ops::PrefixSumMatchesTheSerialOne();
  tf_csr_ops::AResultLargerThanItsEstimateIsFormedAgain();
  tf_csr_ops::AProductFinishesWhileThePoolIsBusy();
  tf_csr_ops::AnyFailedAllocationIsReportedAndLeaksNothing();
  tf_csr_ops::ProductsNoticeACancellationWhileTheyRun();
  tf_csr_ops::EvenlySpacedColumnsDoNotCrowdAHashTable();
}
