// What Python cannot arrange: a pool that never gets to its work, and a failing allocator.
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <memory>
#include <numeric>
#include <thread>
#include <vector>

#include "tf_csr_ops/cc/core/cpu/spgemm.h"

namespace tf_csr_ops {
namespace {

#define EXPECT(condition)                                                    \
  if (!(condition)) {                                                        \
    std::fprintf(stderr, "%s:%d: not %s\n", __FILE__, __LINE__, #condition); \
    std::exit(1);                                                            \
  }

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

// Fails each allocation of a product in turn, on whichever thread makes it.
void AnyFailedAllocationIsReportedAndLeaksNothing() {
  constexpr int kSize = 200;
  std::vector<int64_t> row_pointers(kSize + 1), result_pointers(kSize + 1);
  std::vector<int32_t> cols(kSize * kSize), result_cols(cols.size());
  std::vector<float> ones(cols.size(), 1), result_values(cols.size());
  for (int row = 0; row <= kSize; ++row) row_pointers[row] = row * kSize;
  for (size_t entry = 0; entry < cols.size(); ++entry) cols[entry] = kSize - 1 - entry % kSize;
  const CsrInput m{Shape({kSize, kSize}), DType::kFloat32, kSize * kSize,
                   row_pointers.data(),   cols.data(),     ones.data()};
  const SpgemmResult result{result_pointers.data(), [&](int64_t) {
                              return ResultEntries{result_cols.data(), result_values.data()};
                            }};

  int failures = 0;
  for (bool finished = false; !finished;) {
    std::atomic<int> calls{0}, live{0};
    const Allocator allocator = [&](size_t bytes) -> std::shared_ptr<void> {
      if (calls++ == failures) return nullptr;
      ++live;
      return {std::malloc(bytes), [&](void* block) {
                std::free(block);
                --live;
              }};
    };
    try {
      cpu::Spgemm({allocator, 3, OnNewThread}, m, m, {Transform::kTranspose}, result);
      finished = true;
    } catch (const Error& error) {
      EXPECT(error.code() == ErrorCode::kResourceExhausted);
      ++failures;
    }
    EXPECT(live == 0);
  }
  EXPECT(failures > 10 && result_values == std::vector<float>(cols.size(), kSize));
}

}  // namespace
}  // namespace tf_csr_ops

int main() {
  tf_csr_ops::TasksFinishWhileThePoolIsBusy();
  tf_csr_ops::PrefixSumMatchesTheSerialOne();
  tf_csr_ops::AnyFailedAllocationIsReportedAndLeaksNothing();
}
