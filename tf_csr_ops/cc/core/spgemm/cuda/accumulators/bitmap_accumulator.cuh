// The accumulator for long rows whose span is narrow enough for a bit for each column.
//
// The symbolic phase marks the row's columns in the bitmap and counts the marks. The numeric phase
// walks the terms twice. The first walk marks the columns again. The number of marks before a
// column is its place in the sorted row, so the second walk reduces each term straight into that
// place, and nothing needs to be sorted.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/device/cuda/bitmap_word.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/accumulators/reduce_terms.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/row_walk.cuh"

namespace tf_csr_ops::cuda {

class BitmapAccumulator {
 public:
  // Returns the row's size.
  __device__ static int Symbolic(const ProductPattern& pattern, const RowTask& task) {
    const Team& team = task.team;
    unsigned* bits = task.accumulator_memory<unsigned>();
    int count = 0;
    const int32_t width = task.memory.symbolic_bitmap_columns();
    ForEachWindow(task.profile.span, width, [&](ColumnRange window) {
      const int words = RoundUp<unsigned>(window.size(), TeamMemory::kColumnsPerSquare) / 32;
      team.Fill(bits, words, 0u);
      // A lane without a term marks this column, which lies past the end of the bitmap.
      const unsigned in_spare_word = window.begin + 32u * words + Lane();
      RowWalk(pattern, task, window, false).ForEachColumn(in_spare_word, [&](unsigned col) {
        // The order of the bits does not matter to a count. So each square of 32 words by 32
        // bits is transposed and sheared, or else lanes with neighbouring or evenly spaced
        // columns would queue for one bank of shared memory.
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
    // If the row does not fit, each window's words and their counts take half of the memory.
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
      // A lane without a term marks this column. It falls just past the bitmap, in memory that is
      // written only afterwards.
      const unsigned in_spare_word = window.begin + 32u * (words + Lane());
      walk.ForEachColumn(in_spare_word, [&](unsigned col) {
        const unsigned offset = col - window.begin;
        atomicOr(bits + offset / 32, 1u << offset % 32);
      });
      const int entries = CountMarksBefore(team, bits, words, marks_before);

      // If the window has more entries than there is room for, they are formed in parts. Each part
      // is the entries [first, end), and covers whole words of the bitmap.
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
        const auto locate = [&](const auto& burst, Sum<T>** targets) {
#pragma unroll
          for (int i = 0; i < kStepsPerBurst; ++i) {
            const bool has_term = burst.cols[i] != kNoColumn;
            // The max keeps the reads of a lane without a term in bounds. Its target is not used.
            const unsigned offset = max(burst.cols[i], window.begin) - window.begin;
            const int marks_through = __popc(BitsThrough(bits[offset / 32], offset));
            const int place = marks_before[offset / 32] + marks_through - (first + 1);
            if (has_term) cols[place] = burst.cols[i];
            targets[i] = sums + place;
          }
        };
        ReduceTerms<Semiring>(walk, team, task.deterministic, locate);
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
  // Counts the marks in one vector of four consecutive words.
  __device__ static int CountMarks(const unsigned* bits, int vector) {
    const uint4 words = reinterpret_cast<const uint4*>(bits)[vector];
    return __popc(words.x) + __popc(words.y) + __popc(words.z) + __popc(words.w);
  }

  // Sets the number of marks before each word, and returns the number of all marks.
  __device__ static int CountMarksBefore(const Team& team, const unsigned* bits, int words,
                                         int* marks_before) {
    const int vectors = words / 4;
    // Each thread takes a run of vectors. An odd length makes the threads start in different banks.
    const int run = ((vectors - 1) / team.size() + 1) | 1;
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
