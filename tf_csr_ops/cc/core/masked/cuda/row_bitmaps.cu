// Builds RowBitmaps in two launches: one chooses the rows, and the other marks their columns.
#include <algorithm>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/device/cuda/launch.cuh"
#include "tf_csr_ops/cc/core/device/cuda/warp.cuh"
#include "tf_csr_ops/cc/core/masked/cuda/row_bitmaps.cuh"

namespace tf_csr_ops::cuda {
namespace {

using Word = RowBitmaps::Word;

// A row needs this many entries to get a bitmap. A lower limit would build bitmaps for rows whose
// search stays in the L1 cache anyway, and a higher one would leave searches that miss it.
constexpr int64_t kMinEntries = 512;
// It also needs this many for each word, which makes its bitmap no larger than its list of columns.
// Fewer would spend more on clearing words, and more would leave more rows to be searched.
constexpr int kMinEntriesPerWord = 2;
// There is room for one word for each this many entries of the matrix. A smaller value takes more
// memory. With a larger one, more rows are chosen too late to get a bitmap, and are searched.
constexpr int kEntriesPerWordOfRoom = 4;

// A guess from the mean row, which the host can make, and which spares most matrices the launches.
// Its limits are looser than those for a row, because a matrix with unequal rows has many of
// several times the mean.
bool MayHaveFullRows(const Csr& m, int32_t words_per_row) {
  const int64_t mean = m.nnz / m.shape.tall_rows();
  return 2 * mean >= kMinEntries && 16 * mean >= words_per_row;
}

// The rows that get bitmaps.
struct ChosenRows {
  int32_t capacity;     // The number of bitmaps that there is room for.
  int32_t* candidates;  // Counts the rows that are full enough, from zero. It may pass `capacity`.
  int32_t* rows;        // The tall row of each bitmap.
};

// Gives each row that is full enough the next number, for as long as there is room.
__global__ void ChooseKernel(const int64_t* row_pointers, int32_t rows,
                             const RowBitmaps::View bitmaps, const ChosenRows chosen) {
  for (int64_t row = GridThread(); row < rows; row += GridSize()) {
    const EntryRange entries{row_pointers[row], row_pointers[row + 1]};
    if (entries.size() < bitmaps.min_entries) continue;
    const int32_t number = atomicAdd(chosen.candidates, 1);
    if (number < chosen.capacity) chosen.rows[number] = row;
    bitmaps.number(entries) = number < chosen.capacity ? number : RowBitmaps::kNone;
  }
}

// The threads of a block fill in the bitmap of one row. Its words must start as zero.
__device__ void MarkColumns(const int32_t* __restrict__ cols, uint32_t size, Word* words) {
  // The entries that a thread loads at once. More would hide more latency, but take more registers.
  constexpr int kSteps = 4;
  for (uint32_t first = 0; first < size; first += kSteps * kBlockSize) {
    uint32_t own[kSteps], before[kSteps];  // The columns of an entry and of the one before it.
#pragma unroll
    for (int i = 0; i < kSteps; ++i) {
      // Lanes past the end repeat the last entry, which does no harm.
      const uint32_t place = min(first + i * kBlockSize + threadIdx.x, size - 1);
      own[i] = cols[place];
      before[i] = place > 0 ? cols[place - 1] : ~0u;
    }
#pragma unroll
    for (int i = 0; i < kSteps; ++i) {
      const uint32_t place = first + i * kBlockSize + threadIdx.x;
      Word& word = words[own[i] / 32];
      const bool starts_word = own[i] / 32 != before[i] / 32;
      // The lanes whose columns share a word add up their bits, and the last of them writes.
      const unsigned heads = __ballot_sync(kAllLanes, starts_word);
      const unsigned bits = SegmentedScan(place < size ? 1u << own[i] % 32 : 0, heads);
      if (EndsSegment(heads) && bits != 0) atomicOr(&word.bits, bits);
      if (starts_word && place < size) word.first_place = place;
    }
  }
}

// Each block clears and fills the bitmap of one chosen row at a time.
__global__ void __launch_bounds__(kBlockSize)
    MarkKernel(const int64_t* row_pointers, const int32_t* cols, const RowBitmaps::View bitmaps,
               const ChosenRows chosen) {
  const int32_t count = min(*chosen.candidates, chosen.capacity);
  for (int64_t number = blockIdx.x; number < count; number += gridDim.x) {
    const int64_t* row = row_pointers + chosen.rows[number];
    Word* words = bitmaps.words + number * bitmaps.words_per_row;
    for (int32_t i = threadIdx.x; i < bitmaps.words_per_row; i += kBlockSize) words[i] = {};
    __syncthreads();
    MarkColumns(cols + row[0], row[1] - row[0], words);
  }
}

}  // namespace

RowBitmaps::RowBitmaps(const Device& device, const Csr& m) {
  TF_CSR_ASSERT(m.nnz > 0);
  const int32_t rows = m.shape.tall_rows(), words_per_row = CeilDiv<int64_t>(m.shape.cols(), 32);
  if (!MayHaveFullRows(m, words_per_row)) return;

  const int64_t min_entries = std::max<int64_t>(kMinEntriesPerWord * words_per_row, kMinEntries);
  const int stride_log = CeilLog2(min_entries) - 1;
  TF_CSR_ASSERT(int64_t{1} << stride_log <= min_entries);
  const int32_t capacity = std::min<int64_t>(m.nnz / kEntriesPerWordOfRoom / words_per_row, rows);
  numbers_ = Allocate<int32_t>(device.allocator(), (m.nnz >> stride_log) + 1);
  words_ = Allocate<Word>(device.allocator(), int64_t{capacity} * words_per_row);
  view_ = {min_entries, stride_log, words_per_row, numbers_.get(), words_.get()};

  const auto storage = Allocate<int32_t>(device.allocator(), capacity + int64_t{1});
  const ChosenRows chosen{capacity, storage.get(), storage.get() + 1};
  device.Zero(chosen.candidates, sizeof(int32_t));
  Launch(device, ChooseKernel, StridedGrid(device, rows), m.row_pointers.get(), rows, view_,
         chosen);
  Launch(device, MarkKernel, {std::min<int64_t>(capacity, BlocksToFill(device))},
         m.row_pointers.get(), m.cols.get(), view_, chosen);
}

}  // namespace tf_csr_ops::cuda
