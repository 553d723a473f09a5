// Links dealt out by entries: each lane looks one up, and its group then follows each in turn.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/device/cuda/entries.cuh"
#include "tf_csr_ops/cc/core/device/cuda/warp.cuh"
#include "tf_csr_ops/cc/core/spmm/links.h"

namespace tf_csr_ops::cuda {

// Tall rows of R and of C.
struct Link {
  int32_t r, c;
};

// An entry of S. One whose column is out of bounds is not sound, and stands in column 0.
struct LinkedEntry {
  __device__ LinkedEntry(const Links& links, RowFinder row_of, int64_t entry)
      : col(links.cols[entry]),
        row(row_of(entry)),
        member(links.members > 1 ? row / links.member_rows : 0),
        is_sound(links.IsInBounds(col)) {}

  __device__ Link In(const Links& links, int32_t repeat) const {
    const Links::Offsets offsets = links.OffsetsOf(member, repeat);
    return {offsets.r + row, offsets.c + (is_sound ? col : 0)};
  }

  int32_t col, row, member;
  bool is_sound;
};

// Owns what a RowFinder reads. `s` has entries.
class LinkRows {
 public:
  LinkRows(const Device& device, const UncheckedCsr& s)
      : s_(AsCsr(s, nullptr)), tile_rows_(FindTileRows(device, s_)) {}

  RowFinder finder() const { return {s_.row_pointers.get(), tile_rows_.get()}; }

 private:
  Csr s_;
  Array<int32_t> tile_rows_;
};

}  // namespace tf_csr_ops::cuda
