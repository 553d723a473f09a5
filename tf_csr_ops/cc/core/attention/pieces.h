// How a pass walks a pattern, and how it shares out a row with very many entries.
//
// The entries are cut into tiles of one size, whatever rows they are in. A row's *opening* is its
// entries up to the first tile that starts a whole tile's length or more into the row. For most
// rows that is all of them. The rest of a long row is cut into *pieces* at the borders of the
// tiles, so a tile holds at most one piece, which starts with it.
//
// A pass has two steps. The first sums each piece, and leaves the sums in scratch at the index of
// its tile. The second sums each row's opening, and merges in its pieces in order. That needs no
// list of long rows and no atomics, and the order of the sums does not depend on the threads.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tf_csr_ops/cc/core/base/csr.h"
#include "tf_csr_ops/cc/core/base/host_device.h"
#include "tf_csr_ops/cc/core/base/shape.h"

namespace tf_csr_ops {

class Walk {
 public:
  // `pattern` is the mask, or its transpose. `batch_dims` are those of the dense arrays.
  // `positions` is as in TransposedMask, and null for the mask itself.
  Walk(const Csr& pattern, const double* positions, const Dims& batch_dims, int min_tile_shift)
      : row_pointers_(pattern.row_pointers.get()),
        cols_(pattern.cols.get()),
        positions_(positions),
        rows_(RowGroups::Rows(pattern)),
        pairing_(pattern.shape, Shape(batch_dims, 1, 1), pattern.shape),
        nnz_(pattern.nnz),
        member_rows_(pattern.shape.rows()),
        member_cols_(pattern.shape.cols()),
        // About an eighth of the square root of the entries in all repeats. Larger tiles would
        // leave more of a hub's entries to one thread, and smaller ones more of its pieces, and
        // need more scratch. On an H200, tiles of half the size made a hub of a million entries 30%
        // slower, and tiles of twice the size made power-law graphs 4% slower.
        tile_shift_(std::max((CeilLog2(nnz_) + CeilLog2(repeats())) / 2 - 3, min_tile_shift)) {}

  TF_CSR_HOST_DEVICE int64_t nnz() const { return nnz_; }
  TF_CSR_HOST_DEVICE int64_t tall_rows() const { return rows_.count(); }
  TF_CSR_HOST_DEVICE int64_t tiles() const { return CeilDiv(nnz_, tile_size()); }
  TF_CSR_HOST_DEVICE int32_t repeats() const { return pairing_.repeats(); }
  const int64_t* row_pointers() const { return row_pointers_; }

  // Consecutive entries of one row.
  struct Run {
    int32_t tall_row;
    EntryRange entries;
  };

  TF_CSR_HOST_DEVICE Run Opening(int32_t tall_row) const {
    const EntryRange row = rows_[tall_row];
    const int64_t end = FirstPieceOf(row) << tile_shift_;
    return {tall_row, {row.begin, end < row.end ? end : row.end}};
  }

  // The tiles that hold a row's pieces. The range has no positive size if there are none.
  TF_CSR_HOST_DEVICE EntryRange TilesOfPieces(int32_t tall_row) const {
    const EntryRange row = rows_[tall_row];
    return {FirstPieceOf(row), (row.end + tile_size() - 1) >> tile_shift_};
  }

  // It has no entries if the tile holds no piece.
  TF_CSR_HOST_DEVICE Run PieceIn(int64_t tile) const {
    const int64_t begin = tile << tile_shift_, end = begin + tile_size();
    const int32_t tall_row = rows_.GroupOf(begin);
    const EntryRange row = rows_[tall_row];
    if (tile < FirstPieceOf(row)) return {tall_row, {begin, begin}};
    return {tall_row, {begin, end < row.end ? end : row.end}};
  }

  // Where a row of the pattern lies among the tall rows of the dense arrays, in one repeat.
  struct Place {
    int64_t own;          // Its own row.
    int64_t first_other;  // The row that its column 0 stands for.
    int64_t first_share;  // The number of the mask's entries in all earlier repeats.
  };

  TF_CSR_HOST_DEVICE Place PlaceOf(int32_t tall_row, int32_t repeat) const {
    if (tall_row < member_rows_ && repeat == 0) return {tall_row, 0, 0};  // Spares the divisions.
    const int64_t member = pairing_(tall_row / member_rows_, repeat).a;
    return {member * member_rows_ + tall_row % member_rows_, member * member_cols_, repeat * nnz_};
  }

  TF_CSR_HOST_DEVICE int32_t Column(int64_t entry) const { return cols_[entry]; }

  TF_CSR_HOST_DEVICE int64_t PositionInMask(int64_t entry) const {
    if (!positions_) return entry;
    const double position = positions_[entry];
    return position >= 0 && position < nnz_ ? static_cast<int64_t>(position) : 0;
  }

 private:
  TF_CSR_HOST_DEVICE int64_t tile_size() const { return int64_t{1} << tile_shift_; }
  TF_CSR_HOST_DEVICE int64_t FirstPieceOf(EntryRange row) const {
    return ((row.begin + tile_size() - 1) >> tile_shift_) + 1;
  }

  const int64_t* row_pointers_;
  const int32_t* cols_;
  const double* positions_;
  RowGroups rows_;
  Pairing pairing_;  // From a member of the pattern and a repeat, to that of the dense arrays.
  int64_t nnz_;
  int32_t member_rows_, member_cols_;
  int tile_shift_;  // A tile has 2^tile_shift_ entries.
};

}  // namespace tf_csr_ops
