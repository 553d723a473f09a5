// The gradient of a max or min SpMM by its dense operand, on the CPU.
#include <algorithm>
#include <cstdint>

#include "tf_csr_ops/cc/core/device/cpu/device.h"
#include "tf_csr_ops/cc/core/winners/is_winner.h"
#include "tf_csr_ops/cc/core/winners/spmm_terms.h"
#include "tf_csr_ops/cc/core/winners/winners.h"

namespace tf_csr_ops::cpu {
namespace {

constexpr int64_t kLineBytes = 64;

// Starts to load the sums that a row may add to, since the hardware cannot foresee them. A long row
// has more of those than winners, so only its first entries are taken. Inlining is forced, or GCC
// drops the call as having no effect.
template <typename T>
[[gnu::always_inline]] inline void PrefetchSums(const SpmmTerms<T>& terms, int32_t row,
                                                int32_t repeat, int64_t begin, int64_t end,
                                                T* by_b) {
  constexpr int64_t kLine = kLineBytes / sizeof(T);
  const EntryRange entries = terms.a.Row(row);
  T* member = by_b + terms.StartsOf(row, repeat).in_b;
  for (int64_t entry = entries.begin; entry < std::min(entries.end, entries.begin + kLine);
       ++entry) {
    T* sums = member + terms.a.cols[entry] * terms.width;
    for (int64_t j = begin; j < end; j += kLine) __builtin_prefetch(sums + j);
  }
}

// Adds the gradients of the product's columns [begin, end) to the same columns of `by_b`.
template <typename Semiring, typename T>
void AddColumns(const SpmmTerms<T> terms, int32_t tall_rows, const int32_t* in_a, const T* grad,
                int64_t begin, int64_t end, T* by_b) {
  for (int32_t repeat = 0; repeat < terms.pairing.repeats(); ++repeat) {
    for (int32_t row = 0; row < tall_rows; ++row) {
      const auto starts = terms.StartsOf(row, repeat);
      if (row + 1 < tall_rows) PrefetchSums(terms, row + 1, repeat, begin, end, by_b);
      for (int64_t j = begin; j < end; ++j) {
        const int32_t entry = in_a[starts.in_product + j];
        if (entry == kNoWinner) continue;
        by_b[starts.in_b + terms.a.cols[entry] * terms.width + j] +=
            GradientByFactor<Semiring>(grad[starts.in_product + j], terms.a.values[entry]);
      }
    }
  }
}

}  // namespace

// A winner is in the column of its result. So each thread takes whole columns, which gives every
// sum one owner and a fixed order.
void SpmmGradientAtWinners(const Device& device, const CanonicalCsr& a, const DenseInput& b,
                           const DenseInput& product, const void* grad, SemiringName semiring_name,
                           bool, void* by_b) {
  const int64_t width = b.shape.cols(), size = product.shape.tall_rows() * width;
  const auto in_a = Allocate<int32_t>(device.allocator(), size);
  SpmmWinners(device, a, b, product, semiring_name, {in_a.get(), /*in_b=*/nullptr});
  VisitOrderedSemiring(a.dtype, semiring_name, [&](auto zero, auto semiring) {
    using T = decltype(zero);
    device.Zero(by_b, b.shape.tall_rows() * width * sizeof(T));
    if (size == 0) return;
    // Threads should not write to one line of the cache.
    constexpr int64_t kLine = kLineBytes / sizeof(T);
    const int64_t lines = CeilDiv(width, kLine);
    const int64_t tasks = std::min<int64_t>({device.TaskCount(size), device.threads(), lines});
    const SpmmTerms<T> terms(a, b, product);
    device.RunTasks(tasks, [&](int64_t task, int) {
      AddColumns<decltype(semiring)>(
          terms, a.shape.tall_rows(), in_a.get(), static_cast<const T*>(grad),
          PartStart(lines, task, tasks) * kLine,
          std::min(PartStart(lines, task + 1, tasks) * kLine, width), static_cast<T*>(by_b));
    });
  });
}

}  // namespace tf_csr_ops::cpu
