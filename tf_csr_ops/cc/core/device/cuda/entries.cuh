// Work that is dealt out by entries and not by rows, so that a very long row does not hold up the
// rest. A thread must then find the row of its entry. To keep that search short, a first launch
// finds the row of every 32nd entry.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/csr.h"
#include "tf_csr_ops/cc/core/device/cuda/launch.cuh"
#include "tf_csr_ops/cc/core/device/cuda/search.cuh"
#include "tf_csr_ops/cc/core/device/cuda/warp.cuh"

namespace tf_csr_ops::cuda {

// Here a *tile* is a run of consecutive entries, one for each lane of a warp.
inline int64_t TileCount(const Csr& m) { return CeilDiv<int64_t>(m.nnz, kWarpSize); }

// For each tile, the tall row of its first entry. One more element has the row of the very last
// entry.
inline Array<int32_t> FindTileRows(const Device& device, const Csr& m) {
  const auto result = Allocate<int32_t>(device.allocator(), TileCount(m) + 1);
  const int64_t* row_ends = m.row_pointers.get() + 1;
  const int64_t last_entry = m.nnz - 1;
  const int32_t last_row = m.shape.tall_rows() - 1;
  int32_t* tile_rows = result.get();
  ForEach(device, TileCount(m) + 1, [=] __device__(int64_t tile) {
    const int64_t entry = min(tile * kWarpSize, last_entry);
    tile_rows[tile] =
        WidePartitionPoint(0, last_row, [&](int32_t row) { return row_ends[row] <= entry; });
  });
  return result;
}

// Finds an entry's tall row among the few that its tile touches.
struct RowFinder {
  __device__ int32_t operator()(int64_t entry) const {
    const int32_t* bounds = tile_rows + static_cast<uint64_t>(entry) / kWarpSize;
    return PartitionPoint(bounds[0], bounds[1],
                          [&](int32_t row) { return row_pointers[row + 1] <= entry; });
  }

  const int64_t* row_pointers;
  const int32_t* tile_rows;
};

template <typename Visit>
__global__ void ForEachEntryKernel(int64_t nnz, RowFinder row_of,
                                   const __grid_constant__ Visit visit) {
  for (int64_t entry = GridThread(); entry < nnz; entry += GridSize()) visit(row_of(entry), entry);
}

// Calls visit(tall_row, entry) on each entry. The work of each does not change the launch.
template <typename Visit>
void ForEachEntry(const Device& device, const Csr& m, Visit visit, int64_t /*work_each*/ = 1) {
  if (m.nnz == 0) return;
  const Array<int32_t> tile_rows = FindTileRows(device, m);
  Launch(device, ForEachEntryKernel<Visit>, StridedGrid(device, m.nnz), m.nnz,
         RowFinder{m.row_pointers.get(), tile_rows.get()}, visit);
}

template <typename Visit>
struct AsPieceOfOne {
  __device__ void operator()(int32_t tall_row, int64_t entry) const {
    visit(tall_row, EntryRange{entry, entry + 1});
  }

  Visit visit;
};

// Calls visit(tall_row, piece) with each entry as a piece of its own.
template <typename Visit>
void ForEachPiece(const Device& device, const Csr& m, Visit visit) {
  ForEachEntry(device, m, AsPieceOfOne<Visit>{visit});
}

static_assert(OffersDeviceInterface<Device>());

}  // namespace tf_csr_ops::cuda
