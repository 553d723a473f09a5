// How the gathering SpMM divides rows of unequal length: along the merge path (Merrill and
// Garland).
//
// The path lists each row's entries, and then one more item for the end of that row. It is cut into
// *tiles* with equal numbers of items, so all blocks have the same work, whether the rows are
// mostly empty or dominated by a hub. A row that a cut passes through is *split* into *parts*.
//
//   row     0       1 2                   3
//   path    e e e | | e e e e e e e e e | e |       e is an entry, and | the end of a row
//   tile    0 0 0 0 0 1 1 1 1 1 2 2 2 2 2 3 3       row 2 has a part in tile 1 and one in tile 2
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/spmm/links.h"

namespace tf_csr_ops::cuda {

// The border before a tile.
struct Cut {
  __device__ bool splits() const { return last_tile > first_tile; }

  int64_t entry;  // The first entry after it.
  int32_t row;    // The first tall row that ends after it.
  // The tiles that have that row's parts, if the cut splits it. Otherwise they are equal.
  int32_t first_tile, last_tile;
};

class MergePath {
 public:
  // A tile has 2^tile_shift items.
  MergePath(const Links& links, int tile_shift)
      : tiles_(CeilDiv(ItemsOf(links), int64_t{1} << tile_shift)), tile_shift_(tile_shift) {}

  static int64_t ItemsOf(const Links& links) { return links.nnz + links.tall_rows; }

  TF_CSR_HOST_DEVICE int64_t tiles() const { return tiles_; }
  TF_CSR_HOST_DEVICE int tile_size() const { return 1 << tile_shift_; }

  // The tiles that start with one of a row's items.
  __device__ EntryRange TilesStartingIn(int32_t row, EntryRange entries) const {
    return {(entries.begin + row + tile_size() - 1) >> tile_shift_, TileOf(row, entries.end) + 1};
  }

  // The cut before one of those tiles.
  __device__ Cut CutBefore(int64_t tile, int32_t row, EntryRange entries) const {
    const int64_t entry = (tile << tile_shift_) - row;
    if (entry == entries.begin) return {entry, row};
    if (entry == entries.end) return {entry, row + 1};  // A row ends in the tile of its last entry.
    return {entry, row, TileOf(row, entries.begin), TileOf(row, entries.end - 1)};
  }

 private:
  // An entry has the ends of all earlier rows before it.
  __device__ int32_t TileOf(int32_t row, int64_t entry) const {
    return (entry + row) >> tile_shift_;
  }

  int64_t tiles_;
  int tile_shift_;
};

}  // namespace tf_csr_ops::cuda
