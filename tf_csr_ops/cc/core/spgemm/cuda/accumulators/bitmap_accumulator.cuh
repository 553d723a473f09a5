// Rows whose columns are marked in a bitmap. The number of marks before a column is its place in
// the row, so there is no sort.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/device/cuda/bitmap_word.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/accumulators/reduce_terms.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/row_walk.cuh"

namespace tf_csr_ops::cuda {

class BitmapAccumulator {
 public:
  __device__ static int Symbolic(const ProductPattern& pattern, const RowTask& task) {
    const Team& team = task.team;
    unsigned* bits = task.accumulator_memory<unsigned>();
    int count = 0;
    ForEachWindow(
        task.profile.span, task.memory.symbolic_bitmap_columns(), [&](ColumnRange window) {
          const int words = RoundUp<unsigned>(window.size(), TeamMemory::kColumnsPerSquare) / 32;
          team.Fill(bits, words, 0u);
          const unsigned in_spare_word = window.begin + 32u * words + Lane();
          RowWalk(pattern, task, window, false).ForEachColumn(in_spare_word, [&](unsigned col) {
            // Order does not matter here, so each block of 32 words is transposed and sheared:
            // lanes with neighbouring or evenly spaced columns would queue for one bank.
            const unsigned offset = col - window.begin, line = offset / 32;
            atomicOr(bits + (line / 32 * 32 | (offset + 3 * line) % 32), 1u << line % 32);
          });
          for (int i = team.rank(); i < words / 4; i += team.size()) count += CountMarks(bits, i);
          team.Sync();
        });
    return team.Total(count);
  }

  template <typename T, typename Semiring>
  __device__ static void Numeric(const ProductView<T, Semiring>& view, const RowTask& task,
                                 RowOutput<T> out) {
    const Team& team = task.team;
    const int32_t* const row_end = out.cols + out.size;
    const bool fits = task.profile.FitsNumeric(AccumulatorKind::kBitmap, out.size, task.memory);
    // Or else each window's words and marks_before may take half of the table.
    const int32_t width = fits ? kMaxDimension : task.memory.accumulator_bytes() / 16 / 4 * 4 * 32;
    ForEachWindow(task.profile.span, width, [&](ColumnRange window) {
      const int words = RoundUp<unsigned>(window.size(), 4 * 32) / 32;
      const int capacity = task.memory.bitmap_entries(words);
      unsigned* bits = task.accumulator_memory<unsigned>();
      int* marks_before = reinterpret_cast<int*>(bits + words);
      int32_t* cols = marks_before + words;
      auto* sums = reinterpret_cast<Sum<T>*>(cols + capacity);

      team.Fill(bits, words, 0u);
      RowWalk walk(view, task, window, team.warps() == 1);
      const unsigned in_spare_word = window.begin + 32u * (words + Lane());
      walk.ForEachColumn(in_spare_word, [&](unsigned col) {
        const unsigned offset = col - window.begin;
        atomicOr(bits + offset / 32, 1u << offset % 32);
      });
      const int entries = CountMarksBefore(team, bits, words, marks_before);

      // A window with more entries than there is room for is summed in *pages* of whole words.
      for (int word = 0, first = 0, end; first < entries; first = end) {
        end = entries;
        if (entries > capacity) {
          ColumnRange part{window.begin + 32 * word, window.end};
          if (entries - first > capacity) {
            word = PartitionPoint(word, words,
                                  [&](int w) { return marks_before[w] <= first + capacity; });
            end = marks_before[--word];
            part.end = window.begin + 32 * word;
          }
          walk.MoveTo(part);
        }
        const int count = end - first;
        TF_CSR_ASSERT(0 < count && count <= capacity);
        team.Fill(sums, count, Semiring::template Identity<Sum<T>>());
        ReduceTerms<Semiring>(
            walk, team, task.deterministic, [&](const auto& burst, Sum<T>** targets) {
#pragma unroll
              for (int i = 0; i < kStepsPerBurst; ++i) {
                const bool has_term = burst.cols[i] != kNoColumn;
                const unsigned offset = max(burst.cols[i], window.begin) - window.begin;
                const int marks_through = __popc(BitsThrough(bits[offset / 32], offset));
                const int place = marks_before[offset / 32] + marks_through - (first + 1);
                if (has_term) cols[place] = burst.cols[i];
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
    TF_CSR_ASSERT(out.cols == row_end);
  }

 private:
  // In four consecutive words.
  __device__ static int CountMarks(const unsigned* bits, int vector) {
    const uint4 words = reinterpret_cast<const uint4*>(bits)[vector];
    return __popc(words.x) + __popc(words.y) + __popc(words.z) + __popc(words.w);
  }

  // Sets each word's next to the number of marks before it, and returns the number of all.
  __device__ static int CountMarksBefore(const Team& team, const unsigned* bits, int words,
                                         int* marks_before) {
    const int vectors = words / 4;
    const int run = ((vectors - 1) / team.size() + 1) | 1;  // Odd, to spread over the banks.
    const int begin = team.rank() * run, end = min(vectors, begin + run);
    int marks = 0;
#pragma unroll 1
    for (int i = begin; i < end; ++i) marks += CountMarks(bits, i);
    const ScanResult scan = team.Scan(marks);
#pragma unroll 1
    for (int i = begin, next = scan.before; i < end; ++i) {
      const uint4 vector = reinterpret_cast<const uint4*>(bits)[i];
      int4 before{next};
      before.y = before.x + __popc(vector.x);
      before.z = before.y + __popc(vector.y);
      before.w = before.z + __popc(vector.z);
      next = before.w + __popc(vector.w);
      reinterpret_cast<int4*>(marks_before)[i] = before;
    }
    team.Sync();
    return scan.total;
  }
};

}  // namespace tf_csr_ops::cuda
