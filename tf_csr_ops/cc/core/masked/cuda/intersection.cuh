// The two rows that an entry of X intersects, and how a lane finds them.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/device/cuda/entries.cuh"
#include "tf_csr_ops/cc/core/masked/triangles.h"

namespace tf_csr_ops::cuda {

// Each column of the shorter row is a *probe*: a search in the longer one.
struct Intersection {
  __device__ bool walks_y() const { return y.size() <= z.size(); }
  __device__ int32_t probes() const { return walks_y() ? y.size() : z.size(); }

  EntryRange y, z;
};

template <typename T>
struct TiledTriangles : TriangleView<T> {
  TiledTriangles(const Triangles& triangles, const int32_t* tile_rows)
      : TriangleView<T>(triangles),
        row_of{triangles.x.row_pointers.get(), tile_rows},
        x_nnz(triangles.x.nnz),
        tiles(TileCount(triangles.x)) {}

  __device__ Intersection Intersect(int64_t x_entry, int32_t tall_row, int32_t repeat) const {
    const bool single = tall_row < this->rows && repeat == 0;  // Spares the divisions.
    const int32_t member = single ? 0 : tall_row / this->rows;
    const TriangleRow row =
        this->Row(member, tall_row - member * this->rows,
                  single ? Broadcast::Members{0, 0} : this->pairing(member, repeat));
    return {row.Y(this->x.cols[x_entry]), row.z};
  }

  RowFinder row_of;
  int64_t x_nnz, tiles;
};

}  // namespace tf_csr_ops::cuda
