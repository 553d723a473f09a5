// Rows whose columns are dense in their span. They are marked in a bitmap, where the number of
// marks before a column is its place in the row, so there is no sort.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/cuda/row_walk.cuh"
#include "tf_csr_ops/cc/core/cuda/sum_products.cuh"

namespace tf_csr_ops::cuda {

template <typename TeamType>
class BitmapAccumulator {
 public:
  using Team = TeamType;
  static_assert(Team::kSize >= kWarpSize, "its loops do not keep teams in lockstep");

  __device__ static int Count(const ProductPattern& pattern, const RowTask& task) {
    int count = 0;
    ForEachMarkedWindow(pattern, task, [&](ColumnRange, const unsigned* bits, int words) {
      for (int w = Team::rank(); w < words; w += Team::kSize) count += __popc(bits[w]);
      Team::Sync();
    });
    return Team::Total(count);
  }

  template <typename T>
  __device__ static void Fill(const ProductView<T>& view, const RowTask& task, RowOutput<T> out) {
    ForEachMarkedWindow(view, task, [&](ColumnRange window, const unsigned* bits, int words) {
      const int array_bytes = CeilDiv(words, 4) * 16;
      int* ranks = task.table<int>(array_bytes);
      Sum<T>* sums = task.table<Sum<T>>(2 * array_bytes);
      const int entries = RankWords(bits, words, ranks);

      // Only huge rows have more entries than there is room for sums, and take several pages.
      const int page_size = task.budget.bitmap_sums(words);
      for (int first = 0; first < entries; first += page_size) {
        const int count = min(page_size, entries - first);
        int* cols = reinterpret_cast<int*>(sums);
        ListColumns(bits, ranks, words, window.begin, first, count, cols);
        const ColumnRange page{cols[0], cols[count - 1] + 1};
        for (int i = Team::rank(); i < count; i += Team::kSize) out.cols[i] = cols[i];
        Team::Sync();
        Team::Fill(sums, count, 0);  // The walk synchronises before it adds.
        SumProducts<Team>(view, task, page, sums, [&](int32_t col) {
          const unsigned offset = col - window.begin;
          return ranks[offset / 32] + __popc(bits[offset / 32] << (~offset % 32)) - 1 - first;
        });
        for (int i = Team::rank(); i < count; i += Team::kSize) out.values[i] = T(sums[i]);
        Team::Sync();
        out.cols += count;
        out.values += count;
      }
    });
  }

 private:
  // Calls visit(window, bits, words) on each window of the span, with its columns marked.
  template <typename Visit>
  __device__ static void ForEachMarkedWindow(const ProductPattern& pattern, const RowTask& task,
                                             Visit visit) {
    unsigned* bits = task.table<unsigned>();
    const ColumnRange span = task.profile.span;
    for (ColumnRange window{span.begin, span.begin}; window.end < span.end;) {
      window = {window.end,
                window.end + min(span.end - window.end, 32 * task.budget.bitmap_words())};
      const int words = CeilDiv(window.size(), 32);
      Team::Fill(bits, words, 0);
      ForEachColumn<Team>(pattern, task, window, [&](int32_t col) {
        const unsigned offset = col - window.begin;
        atomicOr(bits + offset / 32, 1u << offset % 32);
      });
      visit(window, bits, words);
    }
  }

  // Sets each word's rank to the number of marks before it, and returns the number of all.
  __device__ static int RankWords(const unsigned* bits, int words, int* ranks) {
    const int run = CeilDiv(words, Team::kSize) | 1;  // Odd, to spread over the banks.
    const int begin = Team::rank() * run, end = min(words, begin + run);
    int marks = 0;
    for (int w = begin; w < end; ++w) marks += __popc(bits[w]);
    const ScanResult scan = Team::Scan(marks);
    for (int w = begin, rank = scan.before; w < end; ++w) {
      ranks[w] = rank;
      rank += __popc(bits[w]);
    }
    Team::Sync();
    return scan.total;
  }

  // Writes the columns whose ranks are in [first, first + count).
  __device__ static void ListColumns(const unsigned* bits, const int* ranks, int words,
                                     int32_t origin, int first, int count, int* cols) {
    for (int w = Team::rank(); w < words; w += Team::kSize) {
      int place = ranks[w] - first;
      if (place <= -32) continue;
      for (unsigned rest = bits[w]; rest && place < count; rest &= rest - 1, ++place) {
        if (place >= 0) cols[place] = origin + 32 * w + (__ffs(rest) - 1);
      }
    }
    Team::Sync();
  }
};

}  // namespace tf_csr_ops::cuda
