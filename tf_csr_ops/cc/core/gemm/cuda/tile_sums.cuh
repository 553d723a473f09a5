// The sums of a dense product on the GPU. Each warp keeps a quarter of its block's tile in
// registers, and adds the product of two shared tiles to it in each step.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/scalar.h"
#include "tf_csr_ops/cc/core/device/cuda/packs.cuh"
#include "tf_csr_ops/cc/core/device/cuda/warp.cuh"

namespace tf_csr_ops::cuda {

// The kRows x kCols sums of one warp, in *patches* of 8 x 8. Of each patch, a lane holds two
// adjacent sums in row Lane() / 4. That is the layout of the tensor cores, and the ordinary cores
// use it too.
template <typename S, int kRows, int kCols>
class TileSums {
 public:
  // `row` and `col` are where the warp's quarter starts within the tile.
  __device__ TileSums(int row, int col) : row_(row + Lane() / 4), first_col_(col) {}

  // Adds the product of two shared tiles, on the ordinary cores.
  template <int kDepth, typename SharedA, typename SharedB>
  __device__ void Add(const SharedA& a, const SharedB& b) {
#pragma unroll 2
    for (int k = 0; k < kDepth; ++k) {
      S right[kAcross][2];
#pragma unroll
      for (int j = 0; j < 2 * kAcross; ++j) right[j / 2][j % 2] = S(b.at(col(j / 2) + j % 2, k));
#pragma unroll
      for (int i = 0; i < kDown; ++i) {
        const S left(a.at(row(i), k));
#pragma unroll
        for (int j = 0; j < 2 * kAcross; ++j) {
          sums_[i][j / 2].elements[j % 2] += left * right[j / 2][j % 2];
        }
      }
    }
  }

  // The same on the tensor cores, if the GPU has them for TF32. It rounds the operands to that
  // type, which holds both 16-bit types exactly.
  template <int kDepth, typename SharedA, typename SharedB>
  __device__ void AddOnTensorCores(const SharedA& a, const SharedB& b) {
    // One instruction adds to two patches, one above the other, over a depth of 8.
    static_assert(kDown % 2 == 0 && kDepth % 8 == 0);
#if __CUDA_ARCH__ >= 800
#pragma unroll
    for (int step = 0; step < kDepth; step += 8) {
      const int k = step + Lane() % 4;
      uint32_t right[kAcross][2];
#pragma unroll
      for (int j = 0; j < 2 * kAcross; ++j) {
        right[j / 2][j % 2] = AsTf32(b.at(first_col_ + j / 2 * 8 + Lane() / 4, k + j % 2 * 4));
      }
#pragma unroll
      for (int i = 0; i < kDown; i += 2) {
        const uint32_t left[] = {AsTf32(a.at(row(i), k)), AsTf32(a.at(row(i + 1), k)),
                                 AsTf32(a.at(row(i), k + 4)), AsTf32(a.at(row(i + 1), k + 4))};
#pragma unroll
        for (int j = 0; j < kAcross; ++j) {
          float *upper = sums_[i][j].elements, *lower = sums_[i + 1][j].elements;
          asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
              "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
              : "+f"(upper[0]), "+f"(upper[1]), "+f"(lower[0]), "+f"(lower[1])
              : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(right[j][0]),
                "r"(right[j][1]));
        }
      }
    }
#else
    Add<kDepth>(a, b);
#endif
  }

  // Writes the sums that lie within the result. `c` is the tile's first element, and the result has
  // `rows` rows and `cols` columns from there on.
  template <typename To>
  __device__ void Store(To* c, int64_t stride, int32_t rows, int32_t cols) const {
    const bool is_packed =
        stride % 2 == 0 && reinterpret_cast<uintptr_t>(c) % alignof(Pack<To, 2>) == 0;
    __builtin_assume(__isGlobal(c));
    const auto for_each_pair = [&](auto write) {
#pragma unroll
      for (int i = 0; i < kDown; ++i) {
        if (row(i) >= rows) return;
        To* to = c + row(i) * stride + col(0);
#pragma unroll
        for (int j = 0; j < kAcross; ++j) {
          write(sums_[i][j].template As<To>(), to + 8 * j, cols - col(j));
        }
      }
    };
    if (is_packed) {
      for_each_pair([](Pack<To, 2> pair, To* to, int32_t room) {
        if (room > 0) pair.Store(to);
      });
    } else {
      for_each_pair([](Pack<To, 2> pair, To* to, int32_t room) {
        if (room > 0) to[0] = pair.elements[0];
        if (room > 1) to[1] = pair.elements[1];
      });
    }
  }

 private:
  static constexpr int kDown = kRows / 8, kAcross = kCols / 8;  // The numbers of patches.

  // The row and the first column, within the tile, of this lane's pair of sums in a patch.
  __device__ int row(int patch) const { return row_ + 8 * patch; }
  __device__ int col(int patch) const { return first_col_ + 8 * patch + Lane() % 4 * 2; }

  template <typename T>
  __device__ static uint32_t AsTf32(T value) {
    uint32_t bits = BitCast<uint32_t>(float(value));
#if __CUDA_ARCH__ >= 900  // This rounding takes one instruction, and the older one takes two.
    if constexpr (sizeof(T) == 4) asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
#else
    if constexpr (sizeof(T) == 4) asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
#endif
    return bits;
  }

  int row_, first_col_;  // This lane's first row in the tile, and its warp's first column.
  Pack<S, 2> sums_[kDown][kAcross] = {};
};

}  // namespace tf_csr_ops::cuda
