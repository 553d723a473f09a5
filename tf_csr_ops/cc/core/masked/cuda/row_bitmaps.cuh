// Bitmaps of a matrix's fullest rows. With one, a single load finds a column, where a binary search
// would miss the cache at most of its steps.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/csr.h"
#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/base/memory.h"
#include "tf_csr_ops/cc/core/device/cuda/bitmap_word.cuh"
#include "tf_csr_ops/cc/core/device/cuda/device.h"

namespace tf_csr_ops::cuda {

// The outcome of looking for a column in a row.
struct Match {
  bool found;
  uint32_t place;  // The position of its entry within the row, if it was found.
};

class RowBitmaps {
 public:
  static constexpr int32_t kNone = -1;

  // The part of a bitmap for 32 consecutive columns.
  struct alignas(8) Word {
    unsigned bits;         // Which of them the row stores, from the lowest bit up.
    uint32_t first_place;  // The place in the row of the first that it stores.
  };

  // The bitmaps as plain pointers, to be passed to kernels by value.
  struct View {
    // The number of the row's bitmap, or kNone.
    __device__ int32_t Of(EntryRange row) const {
      return row.size() >= min_entries ? number(row) : kNone;
    }

    __device__ Match Find(int32_t bitmap, uint32_t col) const {
      TF_CSR_ASSERT(bitmap != kNone && col / 32 < static_cast<uint32_t>(words_per_row));
      const Word word = words[int64_t{bitmap} * words_per_row + col / 32];
      const unsigned through = BitsThrough(word.bits, col);
      return {through >> 31 != 0, word.first_place + __popc(through) - 1};
    }

    // Where the number of a row's bitmap is kept, for a row of at least `min_entries`. Such rows
    // start at least 2^stride_log entries apart, so no two of them share an element.
    __device__ int32_t& number(EntryRange row) const { return numbers[row.begin >> stride_log]; }

    int64_t min_entries = INT64_MAX;  // A shorter row has no bitmap. By default, none has.
    int stride_log;                   // `numbers` has an element for each 2^stride_log entries.
    int32_t words_per_row;
    int32_t* numbers;  // See number().
    Word* words;       // All the bitmaps, in the order of their numbers.
  };

  // The matrix must be canonical and have entries. The bitmaps take at most two bytes for each of
  // those. It does not wait for the stream.
  RowBitmaps(const Device& device, const Csr& m);

  const View& view() const { return view_; }

 private:
  // These two own the memory that `view_` points to.
  Array<int32_t> numbers_;
  Array<Word> words_;
  View view_{};
};

}  // namespace tf_csr_ops::cuda
