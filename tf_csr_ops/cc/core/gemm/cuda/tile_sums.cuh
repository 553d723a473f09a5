// A warp's quarter of a tile of a dense product, in registers.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/scalar.h"
#include "tf_csr_ops/cc/core/device/cuda/packs.cuh"
#include "tf_csr_ops/cc/core/device/cuda/warp.cuh"

namespace tf_csr_ops::cuda {

// Of each 8 x 8 patch a lane holds two adjacent sums, as the tensor cores want it.
template <typename S, int kRows, int kCols>
class GemmSums {
 public:
  // The corner within the tile.
  __device__ GemmSums(int row, int col) : row_(row + Lane() / 4), first_col_(col) {}

  template <int kDepth, typename StageA, typename StageB>
  __device__ void Add(const StageA& a, const StageB& b) {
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

  // Rounds the operands to TF32, which holds both 16-bit types exactly.
  template <int kDepth, typename StageA, typename StageB>
  __device__ void AddOnTensorCores(const StageA& a, const StageB& b) {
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

  // `c` is the tile's corner, from which the result has `rows` and `cols` left.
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
  static constexpr int kDown = kRows / 8, kAcross = kCols / 8;

  __device__ int row(int patch) const { return row_ + 8 * patch; }
  __device__ int col(int patch) const { return first_col_ + 8 * patch + Lane() % 4 * 2; }

  template <typename T>
  __device__ static uint32_t AsTf32(T value) {
    uint32_t bits = BitCast<uint32_t>(float(value));
#if __CUDA_ARCH__ >= 900  // One instruction, where the other form takes two.
    if constexpr (sizeof(T) == 4) asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
#else
    if constexpr (sizeof(T) == 4) asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
#endif
    return bits;
  }

  int row_, first_col_;
  Pack<S, 2> sums_[kDown][kAcross] = {};
};

}  // namespace tf_csr_ops::cuda
