// Bitmaps of a matrix's fullest rows. One load then finds a column, where a binary search would
// miss the cache at most of its steps.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/csr.h"
#include "tf_csr_ops/cc/core/base/memory.h"
#include "tf_csr_ops/cc/core/device/cuda/bitmap_word.cuh"
#include "tf_csr_ops/cc/core/device/cuda/device.h"

namespace tf_csr_ops::cuda {

// Where a column is in a row.
struct Match {
  bool found;
  uint32_t place;
};

class RowBitmaps {
 public:
  static constexpr int32_t kNone = -1;

  // For 32 columns.
  struct alignas(8) Word {
    unsigned bits;
    uint32_t first_place;  // Of the lowest bit's entry.
  };

  struct View {
    // The number of the row's bitmap, or kNone.
    __device__ int32_t Of(EntryRange row) const {
      return row.size() >= min_entries ? number(row) : kNone;
    }

    __device__ Match Find(int32_t bitmap, uint32_t col) const {
      const Word word = words[int64_t{bitmap} * words_per_row + col / 32];
      const unsigned through = BitsThrough(word.bits, col);
      return {through >> 31 != 0, word.first_place + __popc(through) - 1};
    }

    // Rows of `min_entries` start at least 2^stride_log entries apart, so they share no element.
    __device__ int32_t& number(EntryRange row) const { return numbers[row.begin >> stride_log]; }

    int64_t min_entries = INT64_MAX;
    int stride_log;
    int32_t words_per_row;
    int32_t* numbers;
    Word* words;
  };

  // The matrix is canonical and has entries. Takes at most two bytes for each, and does not wait.
  RowBitmaps(const Device& device, const Csr& m);

  const View& view() const { return view_; }

 private:
  Array<int32_t> numbers_;
  Array<Word> words_;
  View view_{};
};

}  // namespace tf_csr_ops::cuda
