// How the scattering SpMM and SDDMM find their links on the GPU. Both deal out entries, not rows,
// so that a long row costs no more than its share. Each lane looks up the link of one entry, and a
// group of lanes then follows those links one after another.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/device/cuda/entries.cuh"
#include "tf_csr_ops/cc/core/device/cuda/warp.cuh"
#include "tf_csr_ops/cc/core/spmm/links.h"

namespace tf_csr_ops::cuda {

// The tall rows of R and of C that an entry links.
struct Link {
  int32_t r, c;
};

// Finds an entry's tall row. Both searches stay in bounds whatever the row pointers hold. Here a
// tile is 32 entries, as in device/cuda/entries.cuh, and has nothing to do with the merge path.
struct LinkRowFinder {
  __device__ int32_t operator()(int64_t entry) const {
    if (by_tile.tile_rows) return by_tile(entry);
    return WidePartitionPoint(0, last_row,
                              [&](int32_t row) { return by_tile.row_pointers[row + 1] <= entry; });
  }

  RowFinder by_tile;  // A small matrix has no `tile_rows`, and is searched as a whole.
  int32_t last_row;
};

// Owns the memory that a LinkRowFinder reads. `s` must have entries.
class LinkRows {
 public:
  LinkRows(const Device& device, const UncheckedCsr& s) : s_(AsCsr(s, nullptr)) {
    TF_CSR_ASSERT(s.nnz > 0);
    // Up to here, a full search for each entry takes less time than the launch that shortens it.
    constexpr int64_t kMaxEntriesPerMultiprocessor = 1024;
    if (s.nnz > kMaxEntriesPerMultiprocessor * device.multiprocessors()) {
      tile_rows_ = FindTileRows(device, s_);
    }
  }

  LinkRowFinder finder() const {
    return {{s_.row_pointers.get(), tile_rows_.get()}, s_.shape.tall_rows() - 1};
  }

 private:
  Csr s_;  // It is not validated.
  Array<int32_t> tile_rows_;
};

// An entry of S. If its column is out of bounds it links column 0 instead, which is safe to read
// and write, and the kernel must poison what it contributes.
struct LinkedEntry {
  __device__ LinkedEntry(const Links& links, LinkRowFinder row_of, int64_t entry)
      : col(links.cols[entry]),
        row(row_of(entry)),
        member(links.members > 1 ? row / links.member_rows : 0),
        is_in_bounds(links.IsInBounds(col)) {}

  __device__ Link In(const Links& links, int32_t repeat) const {
    const Links::Offsets offsets = links.OffsetsOf(member, repeat);
    return {offsets.r + row, offsets.c + (is_in_bounds ? col : 0)};
  }

  int32_t col, row, member;  // `row` is a tall row.
  bool is_in_bounds;
};

}  // namespace tf_csr_ops::cuda
