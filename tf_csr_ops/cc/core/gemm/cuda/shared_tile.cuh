// One step's share of an operand of a dense product, in shared memory.
#pragma once

#include <cuda_pipeline.h>

#include <cstdint>

#include "tf_csr_ops/cc/core/device/cuda/packs.cuh"

namespace tf_csr_ops::cuda {

// An operand from a tile's corner on. `extent` runs along the result's rows or columns.
template <typename T>
struct GemmOperand {
  const T* elements;
  int64_t stride;
  int32_t extent, depth;
};

// It keeps the orientation that the operand has in memory, so that copies need no registers.
template <typename T, int kExtent, int kDepth, bool kRowsRunAlongDepth>
class GemmStage {
 public:
  __device__ T at(int index, int k) const {
    return kRowsRunAlongDepth ? elements_[index][k] : elements_[k][index];
  }

  // Starts to copy the step that begins at depth `k`. What lies outside the operand becomes zero.
  template <int kThreads>
  __device__ void Fetch(const GemmOperand<T>& operand, int32_t k) {
    constexpr int kPacksPerRow = kCols / kPackSize, kRowsAtOnce = kThreads / kPacksPerRow;
    static_assert(kRows % kRowsAtOnce == 0);
    const int32_t rows = kRowsRunAlongDepth ? operand.extent : operand.depth - k;
    const int32_t cols = kRowsRunAlongDepth ? operand.depth - k : operand.extent;
    const int col = threadIdx.x % kPacksPerRow * kPackSize;
    const T* column = operand.elements + k * (kRowsRunAlongDepth ? 1 : operand.stride) + col;
    const bool is_packed = col + kPackSize <= cols && operand.stride % kPackSize == 0 &&
                           reinterpret_cast<uintptr_t>(column) % kMaxPackBytes == 0;
    const int first_row = threadIdx.x / kPacksPerRow;
    const T* from = column + first_row * operand.stride;
    if (is_packed && rows >= kRows) {
#pragma unroll
      for (int row = 0; row < kRows; row += kRowsAtOnce) {
        __pipeline_memcpy_async(&elements_[first_row + row][col], from + row * operand.stride,
                                kMaxPackBytes);
      }
      return;
    }
    for (int row = first_row; row < kRows;
         row += kRowsAtOnce, from += kRowsAtOnce * operand.stride) {
      if (is_packed && row < rows) {
        __pipeline_memcpy_async(&elements_[row][col], from, kMaxPackBytes);
        continue;
      }
      Pack<T, kPackSize> pack{};
#pragma unroll
      for (int j = 0; j < kPackSize; ++j) {
        if (row < rows && col + j < cols) pack.elements[j] = from[j];
      }
      pack.Store(&elements_[row][col]);
    }
  }

 private:
  static constexpr int kPackSize = kMaxPackBytes / sizeof(T);
  static constexpr int kRows = kRowsRunAlongDepth ? kExtent : kDepth;
  static constexpr int kCols = kRowsRunAlongDepth ? kDepth : kExtent;
  // Spreads a warp's reads, of eight indices at four depths, over the banks.
  static constexpr int kPadding = kRowsRunAlongDepth ? kPackSize : 2 * kPackSize;

  alignas(kMaxPackBytes) T elements_[kRows][kCols + kPadding];
};

}  // namespace tf_csr_ops::cuda
