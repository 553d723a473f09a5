#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/spgemm/cuda/row_plan.cuh"

namespace tf_csr_ops::cuda {

struct BinCounters {
  int32_t listed[kBinCount], taken[kBinCount];
};

// The rows of each bin, for one pass.
struct RowBins {
  // Two bins share an array, and fill it from opposite ends.
  static constexpr int kArrays = kBinCount / 2;

  __device__ int32_t& at(int bin, int32_t index) const {
    TF_CSR_ASSERT(bin < kBinCount && 0 <= index && index < rows);
    return arrays[bin / 2 * rows + (bin % 2 ? rows - 1 - index : index)];
  }

  // Each thread of the block adds its row, with one global atomic for each bin.
  __device__ void Append(int bin, int32_t row) const {
    __shared__ int32_t starts[kBinCount];
    if (threadIdx.x < kBinCount) starts[threadIdx.x] = 0;
    __syncthreads();
    const unsigned peers = __match_any_sync(kAllLanes, bin);
    const int leader = __ffs(peers) - 1;
    int32_t index = 0;
    if (Lane() == leader && bin != kNoBin) index = atomicAdd(starts + bin, __popc(peers));
    index = ShuffleFrom(index, leader) + __popc(peers & LanesBelow());
    __syncthreads();
    if (threadIdx.x < kBinCount && starts[threadIdx.x] > 0) {
      starts[threadIdx.x] = atomicAdd(counters->listed + threadIdx.x, starts[threadIdx.x]);
    }
    __syncthreads();
    if (bin != kNoBin) at(bin, starts[bin] + index) = row;
    __syncthreads();
  }

  BinCounters* counters;
  int32_t* arrays;  // [kArrays][rows]
  int64_t rows;
  // By row. Only long rows have a profile.
  uint8_t* bins_for_work;
  RowProfile* profiles;
};

}  // namespace tf_csr_ops::cuda
