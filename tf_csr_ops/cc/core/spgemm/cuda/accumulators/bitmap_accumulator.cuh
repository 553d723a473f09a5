// Rows whose columns are marked in a bitmap. The number of marks before a column is its place in
// the row, so there is no sort.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/device/cuda/bitmap_word.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/accumulators/reduce_terms.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/row_walk.cuh"

namespace tf_csr_ops::cuda {

class BitmapAccumulator {
 public:
  __device__ static int Count(const ProductPattern& pattern, const RowTask& task) {
    const Team& team = task.team;
    unsigned* bits = task.table<unsigned>();
    int count = 0;
    ForEachWindow(task.profile.span, task.memory.counted_columns(), [&](ColumnRange window) {
      const int words = RoundUp<unsigned>(window.size(), TeamMemory::kCountedColumnsPerBlock) / 32;
      team.Fill(bits, words, 0u);
      const unsigned in_spare_word = window.begin + 32u * words + Lane();
      RowWalk(pattern, task, window, false).ForEachColumn(in_spare_word, [&](unsigned col) {
        // Order does not matter here, so each block of 32 words is transposed and sheared: lanes
        // with neighbouring or evenly spaced columns would queue for one bank.
        const unsigned offset = col - window.begin, line = offset / 32;
        atomicOr(bits + (line / 32 * 32 | (offset + 3 * line) % 32), 1u << line % 32);
      });
      for (int i = team.rank(); i < words / 4; i += team.size()) count += CountMarks(bits, i);
      team.Sync();
    });
    return team.Total(count);
  }

  template <typename T>
  __device__ static void Fill(const ProductView<T>& view, const RowTask& task, RowOutput<T> out) {
    const Team& team = task.team;
    const bool fits = task.profile.FitsForFill(Method::kBitmap, out.size, task.memory);
    // Or else each window's words and ranks may take half of the table.
    const int32_t width = fits ? kMaxDimension : task.memory.table_bytes() / 16 / 4 * 4 * 32;
    ForEachWindow(task.profile.span, width, [&](ColumnRange window) {
      const int words = RoundUp<unsigned>(window.size(), 4 * 32) / 32;
      const int capacity = task.memory.bitmap_entries(words);
      unsigned* bits = task.table<unsigned>();
      int* ranks = reinterpret_cast<int*>(bits + words);
      int32_t* cols = ranks + words;
      auto* sums = reinterpret_cast<Sum<T>*>(cols + capacity);

      team.Fill(bits, words, 0u);
      RowWalk walk(view, task, window, team.warps() == 1);
      const unsigned in_spare_word = window.begin + 32u * (words + Lane());
      walk.ForEachColumn(in_spare_word, [&](unsigned col) {
        const unsigned offset = col - window.begin;
        atomicOr(bits + offset / 32, 1u << offset % 32);
      });
      const int entries = RankWords(team, bits, words, ranks);

      // A window with more entries than there is room for is summed in *pages* of whole words.
      for (int word = 0, first = 0, end; first < entries; first = end) {
        end = entries;
        if (entries > capacity) {
          ColumnRange page{window.begin + 32 * word, window.end};
          if (entries - first > capacity) {
            word = PartitionPoint(word, words, [&](int w) { return ranks[w] <= first + capacity; });
            end = ranks[--word];
            page.end = window.begin + 32 * word;
          }
          walk.MoveTo(page);
        }
        const int count = end - first;
        team.Fill(sums, count, {});
        SumProducts(walk, team, task.deterministic, [&](const auto& batch, Sum<T>** targets) {
#pragma unroll
          for (int i = 0; i < kStepsPerBatch; ++i) {
            const bool has_product = batch.cols[i] != kNoColumn;
            const unsigned offset = max(batch.cols[i], window.begin) - window.begin;
            const int marks_through = __popc(BitsThrough(bits[offset / 32], offset));
            const int place = ranks[offset / 32] + marks_through - (first + 1);
            if (has_product) cols[place] = batch.cols[i];
            targets[i] = sums + place;
          }
        });
#pragma unroll 2
        for (unsigned i = team.rank(); i < count; i += team.size()) {
          out.cols[i] = cols[i];
          out.values[i] = T(sums[i]);
        }
        team.Sync();
        out.cols += count;
        out.values += count;
      }
    });
  }

 private:
  // In four consecutive words.
  __device__ static int CountMarks(const unsigned* bits, int quad) {
    const uint4 words = reinterpret_cast<const uint4*>(bits)[quad];
    return __popc(words.x) + __popc(words.y) + __popc(words.z) + __popc(words.w);
  }

  // Sets each word's rank to the number of marks before it, and returns the number of all.
  __device__ static int RankWords(const Team& team, const unsigned* bits, int words, int* ranks) {
    const int quads = words / 4;
    const int run = ((quads - 1) / team.size() + 1) | 1;  // Odd, to spread over the banks.
    const int begin = team.rank() * run, end = min(quads, begin + run);
    int marks = 0;
#pragma unroll 1
    for (int i = begin; i < end; ++i) marks += CountMarks(bits, i);
    const ScanResult scan = team.Scan(marks);
#pragma unroll 1
    for (int i = begin, rank = scan.before; i < end; ++i) {
      const uint4 quad = reinterpret_cast<const uint4*>(bits)[i];
      int4 before{rank};
      before.y = before.x + __popc(quad.x);
      before.z = before.y + __popc(quad.y);
      before.w = before.z + __popc(quad.z);
      rank = before.w + __popc(quad.w);
      reinterpret_cast<int4*>(ranks)[i] = before;
    }
    team.Sync();
    return scan.total;
  }
};

}  // namespace tf_csr_ops::cuda
