// What one group of lanes does in slab_gather.cuh: it walks a row of S from slab to slab.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/device/cuda/packs.cuh"
#include "tf_csr_ops/cc/core/spmm/cuda/poison.cuh"
#include "tf_csr_ops/cc/core/spmm/links.h"

namespace tf_csr_ops::cuda {

template <typename T>
struct SlabLayout {
  static constexpr int kPackSize = kMaxPackBytes / sizeof(T);
  using Elements = Pack<T, kPackSize>;
  using Sums = Pack<Sum<T>, kPackSize>;

  // One block fills a multiprocessor: 512 threads may have 128 registers each.
  static constexpr int kThreads = 512;
  // Shared memory serves 8 lanes with a pack each at a time. So groups of that size read different
  // rows without a conflict. On an H100, groups of 16 and 32 were within 4% of this.
  static constexpr int kLanes = 8;
  // A lane's packs in a row of the panel. An entry's two shuffles also pass through shared memory,
  // and weigh less with more packs. But a block then has fewer rows, and copies more. With a
  // tenth stored, 2 packs were 10% slower, and 8 packs 3%.
  static constexpr int kPacks = 4;
  // The most rows of S that a group takes: as many as have their sums in half of the registers.
  static constexpr int kSumRegisters = 64;
  static constexpr int kRows = kSumRegisters * sizeof(uint32_t) / (kPacks * sizeof(Sums));

  static constexpr int kPanelPacks = kLanes * kPacks, kGroups = kThreads / kLanes;
};

// A row of S, as one lane of its group sees it. The group holds the next entries that it has not
// used yet, one in each lane.
template <typename T>
class SlabRow {
 public:
  using Layout = SlabLayout<T>;
  using Elements = typename Layout::Elements;
  using Sums = typename Layout::Sums;
  using S = Sum<T>;

  __device__ void Start(const Links& links, const T* values, int32_t tall_row, bool exists) {
    next_ = exists ? links.row_pointers[tall_row] : 0;
    end_ = exists ? links.row_pointers[tall_row + 1] : 0;
    LoadNextEntries(links, values);
  }

  // Adds the terms of the entries that link the `depth` rows of C from `first_col` on. `slab` is
  // the lane's first pack in the first of them. The whole warp must call it.
  __device__ void AddSlab(const Links& links, const T* values, const Elements* slab,
                          uint32_t first_col, uint32_t depth) {
    const int first_lane = Lane() & -Layout::kLanes;
    int most;  // The largest count among the warp's groups.
#pragma unroll 1
    do {
      const uint32_t my_place = col_ - first_col;
      const S my_scale(value_);
      // The number of the group's entries, from the first on, that are in the slab.
      const unsigned outside = __ballot_sync(kAllLanes, my_place >= depth) >> first_lane;
      const int count = min(__clz(__brev(outside)), Layout::kLanes);
      most = WarpMax(count);
      next_ += count;
      if (count > 0) LoadNextEntries(links, values);  // They arrive while these are added.
#pragma unroll
      for (int i = 0; i < Layout::kLanes; ++i) {
        if (i >= most) break;
        const Elements* linked =
            slab + ShuffleFromRank(my_place, i, Layout::kLanes) * Layout::kPanelPacks;
        const S scale = ShuffleFromRank(my_scale, i, Layout::kLanes);
        if (i >= count) continue;
#pragma unroll
        for (int k = 0; k < Layout::kPacks; ++k) {
          const Elements pack = linked[k * Layout::kLanes];
          ReduceScaled<PlusTimes>(sums_[k], scale, pack);
        }
      }
    } while (most == Layout::kLanes);
  }

  // Adds the entries that no slab took, because a column was out of order or of bounds, and writes
  // the row. `c` and `r` point to the lane's first pack, from which `packs` are within the width.
  __device__ void Finish(const Links& links, const T* values, const T* c, int packs, T* r) {
    constexpr int kStride = Layout::kLanes * Layout::kPackSize;
#pragma unroll 1
    for (; next_ < end_; ++next_) {
      const uint32_t col = links.cols[next_];
      const S scale = links.IsInBounds(col) ? S(values[next_]) : Poison<S>();
      const T* linked = c + int64_t{links.IsInBounds(col) ? col : 0} * links.width;
#pragma unroll
      for (int k = 0; k < Layout::kPacks; ++k) {
        if (k * Layout::kLanes >= packs) continue;
        ReduceScaled<PlusTimes>(sums_[k], scale, Elements::Load(linked + k * kStride));
      }
    }
#pragma unroll
    for (int k = 0; k < Layout::kPacks; ++k) {
      if (k * Layout::kLanes < packs) sums_[k].template As<T>().Store(r + k * kStride);
    }
  }

 private:
  __device__ void LoadNextEntries(const Links& links, const T* values) {
    const uint32_t entry = next_ + Lane() % Layout::kLanes;
    col_ = entry < end_ ? links.cols[entry] : UINT32_MAX;  // That is in no slab.
    value_ = entry < end_ ? values[entry] : T{};
  }

  uint32_t next_, end_;  // The entries that are left.
  uint32_t col_;
  T value_;
  Sums sums_[Layout::kPacks] = {};
};

}  // namespace tf_csr_ops::cuda
