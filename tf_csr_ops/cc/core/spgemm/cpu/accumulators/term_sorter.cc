// Each term is sorted as a 32-bit key, with its column in the high bits and its place in the row in
// the low bits. So terms of equal columns keep their order, and a sorted key tells which term it
// was. Throughout, kCount is the number of vectors in the sorting network.
#include "tf_csr_ops/cc/core/spgemm/cpu/accumulators/term_sorter.h"

#include "tf_csr_ops/cc/core/base/host_device.h"
#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/accumulators/sorting_network.h"

namespace tf_csr_ops::cpu {
namespace {

using namespace avx2;

// A network of up to this many vectors is inlined, and stays in registers. A larger one would spill
// anyway, so inlining it would only add code.
constexpr int kMaxInlined = 8;

// The arrays of a TermOrder as they are filled.
struct Lists {
  // Takes a vector of sorted terms, and lists each as the first of a new entry or as a duplicate.
  // `size` is the number of the row's terms from this vector on. The first lane of `previous` holds
  // the column before this vector, and is updated for the next call.
  TF_CSR_AVX2 void Add(Words cols, Words terms, int size, Words& previous) {
    const Words rotated = __builtin_shuffle(cols, (kLaneIndex - 1) % kLanes);
    const Words before = __builtin_shuffle(rotated, previous, Words{8, 1, 2, 3, 4, 5, 6, 7});
    previous = rotated;
    const uint32_t present = TrueLanes(Ints(kLaneIndex) < size);
    const uint32_t duplicated = TrueLanes(cols == before) & present, first = present ^ duplicated;

    Store(duplicate_terms + duplicates, __builtin_shuffle(terms, kSetBits[duplicated]));
    // The i-th duplicate, in lane l, has l - i new entries before it in this vector. It belongs to
    // the last of those, or else to the last entry of the vector before.
    Store(duplicate_entries + duplicates, kSetBits[duplicated] - kLaneIndex + (entries - 1));
    duplicates += __builtin_popcount(duplicated);
    Store(entry_cols + entries, __builtin_shuffle(cols, kSetBits[first]));
    Store(first_terms + entries, __builtin_shuffle(terms, kSetBits[first]));
    entries += __builtin_popcount(first);
  }

  int32_t* entry_cols;
  uint32_t *first_terms, *duplicate_terms, *duplicate_entries;
  uint32_t entries = 0, duplicates = 0;
};

// The bits of a key that hold a term's place in its row.
template <int kCount>
constexpr int kPlaceBits = __builtin_ctz(kCount * kLanes);
template <int kCount>
constexpr uint32_t kPlaceMask = kCount * kLanes - 1;

// Sorts `size` 32-bit numbers by as many of their low bits as fit in a key, and gives the keys.
// Keys past `size` have all bits set, so they end up last.
template <int kCount>
TF_CSR_AVX2 [[gnu::always_inline]] inline void SortDigits(const void* digits, int size,
                                                          Words (&sorted)[kCount]) {
  Words keys[kCount];
#pragma GCC unroll 8
  for (int i = 0; i < kCount; ++i) {
    const Words places = kLaneIndex + i * kLanes;
    keys[i] = Load(static_cast<const uint32_t*>(digits) + i * kLanes) << kPlaceBits<kCount> |
              places | Words(Ints(places) >= size);
  }
  SortKeys(keys, sorted);
}

template <int kCount>
TF_CSR_AVX2 [[gnu::noinline, gnu::flatten]] void SortDigitsOutOfLine(const void* digits, int size,
                                                                     Words (&sorted)[kCount]) {
  SortDigits(digits, size, sorted);
}

// For columns too large for a key: a radix sort in two passes, by the low bits and then the others.
template <int kCount>
TF_CSR_AVX2 [[gnu::noinline]] void AddWideRow(const int32_t* cols, uint32_t start, int size,
                                              Lists& lists) {
  Words by_low[kCount], by_high[kCount];
  uint32_t high[kCount * kLanes] = {}, places[kCount * kLanes] = {};
  SortDigitsOutOfLine(cols + start, size, by_low);
  for (int i = 0; i < size; ++i) {
    places[i] = start + (by_low[i / kLanes][i % kLanes] & kPlaceMask<kCount>);
    high[i] = cols[places[i]] >> (32 - kPlaceBits<kCount>);
  }
  SortDigitsOutOfLine(high, size, by_high);
  Words previous = ~Words{};
  for (int i = 0; i * kLanes < size; ++i) {
    Words sorted_cols = {}, terms = {};
    for (int lane = 0; lane < kLanes; ++lane) {
      const uint32_t term = places[by_high[i][lane] & kPlaceMask<kCount>];
      terms[lane] = term;
      sorted_cols[lane] = cols[term];
    }
    lists.Add(sorted_cols, terms, size - i * kLanes, previous);
  }
}

// Sorts the `size` terms from `start` on with the smallest network that holds them, and lists them.
template <int kCount = 1>
TF_CSR_AVX2 [[gnu::always_inline]] inline void AddRow(const int32_t* cols, uint32_t start, int size,
                                                      uint32_t width, Lists& lists) {
  if constexpr (kCount * kLanes < kMaxSortedTerms) {
    if (size > kCount * kLanes) return AddRow<2 * kCount>(cols, start, size, width, lists);
  }
  if (width > uint32_t{1} << (32 - kPlaceBits<kCount>)) {
    Lists copy = lists;  // So that `lists` itself can stay in registers.
    AddWideRow<kCount>(cols, start, size, copy);
    lists = copy;
    return;
  }
  Words keys[kCount], previous = ~Words{};
  if constexpr (kCount <= kMaxInlined) {
    SortDigits(cols + start, size, keys);
  } else {
    SortDigitsOutOfLine(cols + start, size, keys);
  }
  // A few vectors too many cost less than a mispredicted end of the loop.
  const int count = kCount <= kMaxInlined ? kCount : CeilDiv(size, kLanes);
  for (int i = 0; i < count; ++i) {
    lists.Add(keys[i] >> kPlaceBits<kCount>, (keys[i] & kPlaceMask<kCount>)+start,
              size - i * kLanes, previous);
  }
}

TF_CSR_AVX2 [[gnu::flatten]] TermOrder AddRows(const int32_t* cols, const int32_t* starts, int rows,
                                               uint32_t width, const Lists& empty, int64_t offset,
                                               int64_t* row_ends) {
  Lists lists = empty;
  for (int row = 0; row < rows; ++row) {
    const int size = starts[row + 1] - starts[row];
    TF_CSR_ASSERT(size <= kMaxSortedTerms);
    if (size > 0) AddRow(cols, starts[row], size, width, lists);
    row_ends[row] = offset + lists.entries;
  }
  return {static_cast<int32_t>(lists.entries), lists.first_terms,
          static_cast<int32_t>(lists.duplicates), lists.duplicate_terms, lists.duplicate_entries};
}

}  // namespace

TermOrder TermSorter::Sort(const int32_t* cols, const int32_t* starts, int rows,
                           int32_t* entry_cols, int64_t offset, int64_t* row_ends) {
  const int64_t room = starts[rows] + kLanes;
  uint32_t* storage = lists_.Reserve(3 * room);
  return AddRows(cols, starts, rows, width_,
                 {entry_cols, storage, storage + room, storage + 2 * room}, offset, row_ends);
}

}  // namespace tf_csr_ops::cpu
