// The gathering SpMM cuts each long row into *pieces*, runs of entries that one warp sums. This is
// the table by which the kernel that finds long rows hands their pieces to the kernel that sums
// them.
//
// The table has a slot for every 2^long_shift entries of S, and a piece takes the slot in which its
// first entry falls. No piece is shorter than that, so no two take the same slot. Thus there is no
// counter, which would need a launch to clear it. The slots are not cleared either: whatever row a
// slot holds, it counts only if the row pointers show that a piece of that row starts there.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/spmm/links.h"

namespace tf_csr_ops::cuda {

// A row's entries, or a range of negative size if its row pointers are out of order or of bounds.
__device__ inline EntryRange BoundedRow(const Links& links, int32_t tall_row) {
  const uint64_t begin = links.row_pointers[tall_row], end = links.row_pointers[tall_row + 1];
  if (begin > end || end > static_cast<uint64_t>(links.nnz)) return {0, -1};
  return {static_cast<int64_t>(begin), static_cast<int64_t>(end)};
}

struct Piece {
  EntryRange entries;
  int32_t row;           // The tall row that it is part of.
  int32_t index, count;  // It is piece number `index` of the `count` that its row has.
};

class Pieces {
 public:
  // A row is long if it has at least 2^long_shift entries. A piece has 2^piece_shift entries, but
  // the last of a row also takes the remainder, and a long row with fewer is one piece.
  Pieces(int64_t nnz, int long_shift, int piece_shift)
      : long_shift_(long_shift), piece_shift_(std::min(piece_shift, kMaxShift)) {
    TF_CSR_ASSERT(long_shift_ <= piece_shift_);
    slots = nnz >> long_shift_;
    scratch_size = nnz >> piece_shift_;
  }

  __device__ bool IsLong(EntryRange row) const { return row.size() >> long_shift_ > 0; }

  // The number of pieces of a long row.
  __device__ int32_t CountIn(EntryRange row) const {
    return max(row.size() >> piece_shift_, int64_t{1});
  }

  // Where a piece leaves its sums, if its row has several pieces. Those of one row get consecutive
  // indices, all below `scratch_size`.
  __device__ int64_t ScratchIndexOf(int64_t first_entry) const {
    return first_entry >> piece_shift_;
  }

  // Enters the pieces of a long row in the table. The `lanes` lanes of that row share the work, and
  // `rank` is the caller's index among them.
  __device__ void Enter(int32_t row, EntryRange entries, int rank, int lanes) const {
    for (int64_t index = rank; index < CountIn(entries); index += lanes) {
      const int64_t slot = (entries.begin + (index << piece_shift_)) >> long_shift_;
      TF_CSR_ASSERT(slot < slots);
      slot_rows[slot] = row;
    }
  }

  // The piece that starts in a slot, or one with a `count` of 0 if there is none.
  __device__ Piece At(const Links& links, int64_t slot) const {
    const int32_t row = slot < slots ? slot_rows[slot] : -1;
    if (row < 0 || row >= links.tall_rows) return {};
    const EntryRange entries = BoundedRow(links, row);
    const int64_t size = int64_t{1} << piece_shift_;
    // The first piece of that row which starts at or after the slot's first entry.
    const int64_t index = ((slot << long_shift_) - entries.begin + size - 1) >> piece_shift_;
    const int64_t begin = entries.begin + index * size;
    const int32_t count = CountIn(entries);
    if (!IsLong(entries) || index < 0 || index >= count || begin >> long_shift_ != slot) return {};
    return {{begin, index + 1 < count ? begin + size : entries.end},
            row,
            static_cast<int32_t>(index),
            count};
  }

  int64_t slots;
  int64_t scratch_size;          // The most pieces that can need to leave their sums.
  int32_t* slot_rows = nullptr;  // [slots]: the table, of tall rows. The caller allocates it.

 private:
  static constexpr int kMaxShift = 29;  // Keeps a piece's size within an int.

  int long_shift_, piece_shift_;
};

}  // namespace tf_csr_ops::cuda
