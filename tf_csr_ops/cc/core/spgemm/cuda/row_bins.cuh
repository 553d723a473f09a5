// The lists of the rows in each row bin, in global memory. row_plan.cuh says which bin a row is in.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/spgemm/cuda/row_plan.cuh"

namespace tf_csr_ops::cuda {

// Each phase has its own. They start as zeros.
struct BinCounters {
  int32_t listed[kBinCount];  // The number of rows in each bin.
  int32_t taken[kBinCount];   // How often teams have asked for a row; see TaskDealer::NextInGrid.
};

// A view that is passed to kernels by value. The order of the rows within a bin is not fixed.
struct RowBins {
  // A row is in at most one bin, so two bins can share an array by filling it from opposite ends.
  static constexpr int kArrays = kBinCount / 2;

  __device__ int32_t& at(int bin, int32_t index) const {
    TF_CSR_ASSERT(bin < kBinCount && 0 <= index && index < rows);
    return arrays[bin / 2 * rows + (bin % 2 ? rows - 1 - index : index)];
  }

  // All threads of the block must call it, each with a row and its bin, or with kNoBin. They number
  // their rows in shared memory first, so that the block needs one global atomic for each bin.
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
  int32_t* arrays;         // [kArrays][rows]
  int64_t rows;            // The tall rows of the product.
  uint8_t* bins_for_work;  // [rows]: what BinForWork gave for each row.
  RowProfile* profiles;    // [rows]: set only for long rows.
};

}  // namespace tf_csr_ops::cuda
