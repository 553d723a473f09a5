// SumMixedDots on the CPU. Whether a dot is long, and where it is cut, depends on the matrices
// alone. So the sums have the same bits for any number of threads.
#include "tf_csr_ops/cc/core/masked/mixed_dots.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "tf_csr_ops/cc/core/device/cpu/device.h"

namespace tf_csr_ops::cpu {
namespace {

// The terms in a part of a long dot. Smaller parts let more threads share one dot, but each has a
// sum to store. This size takes about as long as the least task that a thread is given.
constexpr int64_t kPartSize = 1 << 13;
// A dot is short if its rows have up to this many times the entries of the mean row, or up to
// kAlwaysShort. Larger bounds list fewer dots, but let the tasks of the short ones differ more.
constexpr int kShortOverMean = 4;
constexpr int64_t kAlwaysShort = 128;
// What it costs to find a sparse row and a dense line, in terms.
constexpr int64_t kRowWork = 4;

// A number of long dots, and of the terms in them.
struct Tally {
  int64_t dots = 0, terms = 0;
};

// The terms of all long dots are numbered in one sequence, which threads divide evenly.
struct LongDot {
  int64_t parts() const { return CeilDiv(terms.size(), kPartSize); }

  MixedDot dot;
  EntryRange terms;
};

// Calls visit(dots, dot) on the dots of one of `tasks` equal shares. With all calls inlined and its
// own copy of `dots`, the loop can keep its state in registers.
template <typename T, typename Visit>
[[gnu::flatten]] void ForEachDot(const MixedDots<T> dots, const Csr& mask, int64_t task,
                                 int64_t tasks, Visit visit) {
  const int64_t* row_ends = mask.row_pointers.get() + 1;
  const int64_t begin = PartStart(dots.count(), task, tasks),
                end = PartStart(dots.count(), task + 1, tasks);
  for (int32_t run = begin / mask.nnz; run * mask.nnz < end; ++run) {
    int64_t entry = std::max<int64_t>(begin - run * mask.nnz, 0);
    const int64_t run_end = std::min(end - run * mask.nnz, mask.nnz);
    for (int32_t tall_row = RowGroups::Rows(mask).GroupOf(entry); entry < run_end; ++tall_row) {
      const int64_t row_end = std::min(row_ends[tall_row], run_end);
      if (entry == row_end) continue;
      MixedDot dot = dots.At(run, tall_row, entry);
      for (; dot.entry < row_end; ++dot.entry) visit(dots, dot);
      entry = row_end;
    }
  }
}

// Returns a tally of the long dots that come before each task, and then one of them all.
template <typename T>
std::vector<Tally> SumShortDots(const Device& device, const MixedDots<T>& dots, const Csr& mask,
                                int64_t max_terms, int64_t tasks) {
  std::vector<Tally> before(tasks + 1);
  device.RunTasks(tasks, [&](int64_t task, int) {
    Tally skipped;
    ForEachDot(dots, mask, task, tasks,
               [&skipped, max_terms](const auto& local, const MixedDot& dot) {
                 const auto [terms, sum] = local.SumIfShort(dot, max_terms);
                 if (terms <= max_terms) return local.Write(dot, sum);
                 ++skipped.dots;
                 skipped.terms += terms;
               });
    before[task + 1] = skipped;
  });
  for (int64_t task = 0; task < tasks; ++task) {
    before[task + 1].dots += before[task].dots;
    before[task + 1].terms += before[task].terms;
  }
  return before;
}

template <typename T>
Array<LongDot> ListLongDots(const Device& device, const MixedDots<T>& dots, const Csr& mask,
                            int64_t max_terms, const std::vector<Tally>& before) {
  const auto list = Allocate<LongDot>(device.allocator(), before.back().dots);
  const int64_t tasks = before.size() - 1;
  device.RunTasks(tasks, [&](int64_t task, int) {
    Tally listed = before[task];
    if (listed.dots == before[task + 1].dots) return;
    ForEachDot(dots, mask, task, tasks, [&, max_terms](const auto& local, const MixedDot& dot) {
      const int64_t terms = local.CountTerms(dot);
      if (terms <= max_terms) return;
      list[listed.dots++] = {dot, {listed.terms, listed.terms + terms}};
      listed.terms += terms;
    });
  });
  return list;
}

template <typename T>
void SumLongDots(const Device& device, const MixedDots<T>& dots, const LongDot* list, Tally all) {
  // A dot has at most one part more than it has whole parts, so no two dots share a place here.
  const auto storage = Allocate<Sum<T>>(device.allocator(), all.dots + all.terms / kPartSize);
  const auto part_sums = [&](int64_t i) {
    return storage.get() + i + list[i].terms.begin / kPartSize;
  };
  // Each thread sums the parts whose first term is in its range.
  ForEachRange(device, all.terms, [&](int64_t begin, int64_t end) {
    const auto is_earlier = [&](int64_t i) { return list[i].terms.end <= begin; };
    for (int64_t i = PartitionPoint(int64_t{0}, all.dots, is_earlier);
         i < all.dots && list[i].terms.begin < end; ++i) {
      const auto& [dot, terms] = list[i];
      const int64_t first = CeilDiv(std::max(begin, terms.begin) - terms.begin, kPartSize);
      const int64_t last = CeilDiv(std::min(end, terms.end) - terms.begin, kPartSize);
      for (int64_t part = first; part < last; ++part) {
        part_sums(i)[part] = dots.SumPart(dot, part, kPartSize);
      }
    }
  });
  ForEach(device, all.dots, [&](int64_t i) {
    Sum<T> sum{};
    for (int64_t part = 0; part < list[i].parts(); ++part) sum += part_sums(i)[part];
    dots.Write(list[i].dot, sum);
  });
}

}  // namespace

void SumMixedDots(const Device& device, const MixedOperands& operands, void* sums) {
  VisitDType(operands.sparse.dtype, [&](auto zero) {
    const MixedDots<decltype(zero)> dots(operands, sums);
    const int64_t mean_row = std::min<double>(MeanRowSize(operands.sparse), kPartSize);
    const int64_t max_terms =
        dots.repeats_per_dot() * std::clamp(kShortOverMean * mean_row, kAlwaysShort, kPartSize);
    const int64_t work = dots.count() * dots.repeats_per_dot() * (kRowWork + mean_row);
    const std::vector<Tally> before =
        SumShortDots(device, dots, operands.mask, max_terms, device.TaskCount(work));
    if (before.back().dots == 0) return;
    const Array<LongDot> list = ListLongDots(device, dots, operands.mask, max_terms, before);
    SumLongDots(device, dots, list.get(), before.back());
  });
}

}  // namespace tf_csr_ops::cpu
