// Long rows cut into *pieces*, and the table by which one kernel hands them to the next.
//
// The table has a *slot* for each run of entries as long as the shortest long row, so a piece's
// first entry gives it a slot of its own. That needs no counter, and so no launch to clear one. The
// slots are not cleared either: what a slot holds counts only if the row pointers bear it out.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tf_csr_ops/cc/core/spmm/links.h"

namespace tf_csr_ops::cuda {

// Of negative size if the row pointers are malformed.
__device__ inline EntryRange BoundedRow(const Links& links, int32_t tall_row) {
  const uint64_t begin = links.row_pointers[tall_row], end = links.row_pointers[tall_row + 1];
  if (begin > end || end > static_cast<uint64_t>(links.nnz)) return {0, -1};
  return {static_cast<int64_t>(begin), static_cast<int64_t>(end)};
}

struct Piece {
  EntryRange entries;
  int32_t row;
  int32_t index, count;  // Among those of the row.
};

class Pieces {
 public:
  // Rows of 2^long_shift entries are long. Pieces have 2^piece_shift, which is no less, except that
  // a row's last also takes the remainder.
  Pieces(int64_t nnz, int long_shift, int piece_shift)
      : long_shift_(long_shift), piece_shift_(std::min(piece_shift, kMaxShift)) {
    slots = nnz >> long_shift_;
    places = nnz >> piece_shift_;
  }

  __device__ bool IsLong(EntryRange row) const { return row.size() >> long_shift_ > 0; }
  __device__ int32_t CountIn(EntryRange row) const {
    return max(row.size() >> piece_shift_, int64_t{1});
  }

  // Where a piece keeps its sums, if its row has several. Those of one row are consecutive.
  __device__ int64_t PlaceOf(int64_t first_entry) const { return first_entry >> piece_shift_; }

  // By all `lanes` of a team.
  __device__ void Announce(int32_t row, EntryRange entries, int rank, int lanes) const {
    for (int64_t index = rank; index < CountIn(entries); index += lanes) {
      slot_rows[(entries.begin + (index << piece_shift_)) >> long_shift_] = row;
    }
  }

  // Its count is 0 if the slot has none.
  __device__ Piece At(const Links& links, int64_t slot) const {
    const int32_t row = slot < slots ? slot_rows[slot] : -1;
    if (row < 0 || row >= links.tall_rows) return {};
    const EntryRange entries = BoundedRow(links, row);
    const int64_t size = int64_t{1} << piece_shift_;
    const int64_t index = ((slot << long_shift_) - entries.begin + size - 1) >> piece_shift_;
    const int64_t begin = entries.begin + index * size;
    const int32_t count = CountIn(entries);
    if (!IsLong(entries) || index < 0 || index >= count || begin >> long_shift_ != slot) return {};
    return {{begin, index + 1 < count ? begin + size : entries.end},
            row,
            static_cast<int32_t>(index),
            count};
  }

  int64_t slots, places;
  int32_t* slot_rows = nullptr;

 private:
  static constexpr int kMaxShift = 29;  // Keeps a piece's size within an int.

  int long_shift_, piece_shift_;
};

}  // namespace tf_csr_ops::cuda
