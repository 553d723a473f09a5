// A *shared tile* is the part of one operand of a dense product that a block needs for one step
// along the depth. It is in shared memory, where all warps of the block read it.
#pragma once

#include <cuda_pipeline.h>

#include <cstdint>

#include "tf_csr_ops/cc/core/device/cuda/packs.cuh"

namespace tf_csr_ops::cuda {

// An operand in global memory, from the first row of a or column of b that the block's tile needs.
template <typename T>
struct GemmOperand {
  const T* elements;
  int64_t stride;  // The elements from one stored row to the next.
  int32_t
      extent;  // The rows of a or columns of b from there on, which may be more than a tile has.
  int32_t depth;
};

// Holds kExtent rows of a or columns of b, each to a depth of kDepth. It keeps the orientation that
// the operand has in global memory, so that it can be copied asynchronously, past the registers.
template <typename T, int kExtent, int kDepth, bool kRowsRunAlongDepth>
class SharedTile {
 public:
  // The element at depth `k` of the given row of a or column of b.
  __device__ T at(int index, int k) const {
    return kRowsRunAlongDepth ? elements_[index][k] : elements_[k][index];
  }

  // Starts to copy the step that begins at depth `k`. What lies outside the operand becomes zero,
  // and so adds nothing to the sums. All kThreads threads of the block must call it.
  template <int kThreads>
  __device__ void Fetch(const GemmOperand<T>& operand, int32_t k) {
    constexpr int kPacksPerRow = kCols / kPackSize, kRowsAtOnce = kThreads / kPacksPerRow;
    static_assert(kThreads % kPacksPerRow == 0 && kRows % kRowsAtOnce == 0);
    const int32_t rows = kRowsRunAlongDepth ? operand.extent : operand.depth - k;
    const int32_t cols = kRowsRunAlongDepth ? operand.depth - k : operand.extent;
    const int col = threadIdx.x % kPacksPerRow * kPackSize;
    const T* column = operand.elements + k * (kRowsRunAlongDepth ? 1 : operand.stride) + col;
    // Whether this thread's packs are whole and aligned, as an asynchronous copy needs them.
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
    // At an edge of the operand, or where it is not aligned, some packs go element by element.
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
  // A warp reads eight indices at four depths at once. Padding each row puts those in different
  // banks of shared memory. Less would make the reads conflict, and more would only take room.
  static constexpr int kPadding = kRowsRunAlongDepth ? kPackSize : 2 * kPackSize;

  alignas(kMaxPackBytes) T elements_[kRows][kCols + kPadding];
};

}  // namespace tf_csr_ops::cuda
