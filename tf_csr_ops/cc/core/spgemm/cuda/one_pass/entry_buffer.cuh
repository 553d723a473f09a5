// Collects a few entries from each lane of a warp, in shared memory. If the lanes wrote them to the
// result as they came, each store would touch 32 different sectors.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/device/cuda/warp.cuh"
#include "tf_csr_ops/cc/core/spgemm/product.h"

namespace tf_csr_ops::cuda {

template <typename T>
class EntryBuffer {
 public:
  // The entries for each lane. More take shared memory from the L1 cache, which serves every step
  // of a merge. With 8 floats, the square of a five-point stencil took an eighth longer on an H100.
  static constexpr int kDepth = sizeof(T) <= 8 ? 16 : 8;

  __device__ void Set(int place, int32_t col, T value) {
    cols_[Lane()][place] = col;
    values_[Lane()][place] = value;
  }

  // Copies each lane's first `count` entries to `out`, from `first_entry` on.
  __device__ void Flush(const RowOutput<T>& out, int first_entry, int count) const {
    const int place = Lane() % kDepth;
#pragma unroll 4
    for (int i = 0; i < kDepth; ++i) {
      const int owner = i * (kWarpSize / kDepth) + Lane() / kDepth;
      const int entry = ShuffleFrom(first_entry, owner) + place;
      if (place < ShuffleFrom(count, owner)) {
        out.cols[entry] = cols_[owner][place];
        out.values[entry] = values_[owner][place];
      }
    }
    __syncwarp();
  }

 private:
  // The element to spare puts the lanes in different banks.
  int32_t cols_[kWarpSize][kDepth + 1];
  T values_[kWarpSize][kDepth + 1];
};

}  // namespace tf_csr_ops::cuda
