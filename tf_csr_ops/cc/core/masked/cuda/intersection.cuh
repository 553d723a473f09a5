// Finds the row of Y and the row of Z that an entry of X intersects.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/device/cuda/entries.cuh"
#include "tf_csr_ops/cc/core/masked/cuda/row_bitmaps.cuh"
#include "tf_csr_ops/cc/core/masked/triangles.h"

namespace tf_csr_ops::cuda {

// The shorter row is *walked*, and the longer one is *searched*. A *probe* is the search for one
// column of the walked row.
struct Intersection {
  __device__ bool walks_y() const { return y.size() <= z.size(); }
  __device__ int32_t probes() const { return walks_y() ? y.size() : z.size(); }

  EntryRange y, z;
};

// Triangles whose X is cut into tiles, so that each lane can take one entry. `tile_rows` is what
// FindTileRows gives for X.
template <typename T>
struct TiledTriangles : TriangleView<T> {
  TiledTriangles(const Triangles& triangles, const int32_t* tile_rows, RowBitmaps::View z_bitmaps)
      : TriangleView<T>(triangles),
        row_of{triangles.x.row_pointers.get(), tile_rows},
        x_nnz(triangles.x.nnz),
        tiles(TileCount(triangles.x)),
        z_bitmaps(z_bitmaps) {}

  __device__ Intersection Intersect(int64_t x_entry, int32_t tall_row, int32_t repeat) const {
    // The first member in the first repeat needs no divisions, and without a batch it is the only
    // one.
    const bool is_first = tall_row < this->rows && repeat == 0;
    const int32_t member = is_first ? 0 : tall_row / this->rows;
    const TriangleRow row =
        this->Row(member, tall_row - member * this->rows,
                  is_first ? Broadcast::Members{0, 0} : this->pairing(member, repeat));
    return {row.Y(this->x.cols[x_entry]), row.z};
  }

  // The number of the searched row's bitmap, or RowBitmaps::kNone.
  __device__ int32_t BitmapFor(const Intersection& rows) const {
    return rows.walks_y() ? z_bitmaps.Of(rows.z) : RowBitmaps::kNone;
  }

  RowFinder row_of;  // Gives the tall row of an entry of X.
  int64_t x_nnz;
  int64_t tiles;               // The number of tiles in X.
  RowBitmaps::View z_bitmaps;  // Some rows of Z have one.
};

}  // namespace tf_csr_ops::cuda
