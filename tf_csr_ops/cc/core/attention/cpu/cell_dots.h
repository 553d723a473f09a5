// The loop of the CPU's attention that takes the dot product of each cell of one row with the same
// cell of each of several others. Its kernel is chosen once, as that of weighted_sum.h is.
//
// Each dot product first fills a register with partial sums. Adding up one register by itself is
// slow, so a *tile* of cells is multiplied side by side, and its registers are added up together.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "tf_csr_ops/cc/core/attention/cpu/row_list.h"
#include "tf_csr_ops/cc/core/device/cpu/device.h"
#include "tf_csr_ops/cc/core/device/cpu/simd.h"

namespace tf_csr_ops::cpu {

// The cells in a tile. More would not fit into the 16 registers of SSE and AVX2. With fewer, adding
// up would take more instructions for each.
inline constexpr int kTileCells = 8;

template <typename T>
class CellDots {
 public:
  using S = Sum<T>;

  CellDots(const Device& device, int32_t heads, int32_t cell_size)
      : heads_(heads), cell_size_(cell_size) {
    // A register that is wider than a cell needs would only take longer to add up.
    int64_t widest = device.vector_bytes();
    while (widest > 16 && widest / 2 >= cell_size_ * int64_t{sizeof(S)}) widest /= 2;
    VisitRegisterFor<S>(widest, heads_ * cell_size_, [&](auto bytes) {
      constexpr int kBytes = bytes;
      FindRests(kBytes / sizeof(S));
      kernel_ = heads >= 8   ? Multiply<kBytes, 8>
                : heads >= 4 ? Multiply<kBytes, 4>
                             : Multiply<kBytes, 1>;
    });
  }

  // `dots` is [count, heads]. It and the lists of `others` must go on to the next multiple of
  // kTileCells, with any rows of the array.
  void operator()(const T* own, RowList<T> others, S* dots) const {
    kernel_(*this, own, others, dots);
  }

 private:
  // The *rest* of a cell is what its full registers leave. One more register covers it. That stays
  // within the row, and a mask clears its other elements.
  void FindRests(int64_t register_size) {
    const int64_t rest = cell_size_ % register_size;
    for (int64_t head = 0; rest > 0 && head < heads_; ++head) {
      const int64_t end = (head + 1) * cell_size_, offset = std::max(end - register_size, {0});
      rest_offsets_.push_back(offset);
      for (int64_t i = offset; i < offset + register_size; ++i) {
        rest_masks_.push_back(i >= end - rest && i < end ? -1 : 0);
      }
    }
  }

  // A tile has kHeads heads of as many rows as fill it. The last tile of a row moves back to
  // overlap the one before it.
  template <int kBytes, int kHeads>
  static void Multiply(const CellDots& self, const T* own, RowList<T> others, S* dots) {
    Vectorized(Int<kBytes>{}, [=, &self] {
      constexpr int kRows = kTileCells / kHeads;
      const int64_t heads = self.heads_;
      for (int first = 0; first < others.count; first += kRows) {
        for (int64_t start = 0; start < heads; start += kHeads) {
          const int64_t head = std::min(start, heads - kHeads);
          SimdRegister<S, kBytes> sums[kTileCells];
          self.MultiplyTile<kBytes, kHeads>(own, others.rows + first, others.upcoming + first, head,
                                            sums);
          S totals[std::max<int>(kTileCells, kBytes / sizeof(S))];
          StoreTotals<kTileCells>(sums, totals);
          for (int i = 0; i < kRows; ++i) {
            S* to = dots + (first + i) * heads + head;
            for (int k = 0; k < kHeads; ++k) to[k] = totals[i * kHeads + k];
          }
        }
      }
    });
  }

  template <int kBytes, int kHeads>
  void MultiplyTile(const T* own, const T* const* rows, const T* const* upcoming,
                    int64_t first_head, SimdRegister<S, kBytes>* sums) const {
    using Register = SimdRegister<S, kBytes>;
    constexpr int kSize = Register::kSize;
    for (int64_t j = 0; j + kSize <= cell_size_; j += kSize) {
      int64_t at = first_head * cell_size_ + j;
#pragma GCC unroll 8
      for (int head = 0; head < kHeads; ++head, at += cell_size_) {
        asm("" : "+r"(at));  // Or GCC would keep more pointers than there are registers.
        const Register of_own = Register::Load(own + at);
#pragma GCC unroll 8
        for (int i = 0; i < kTileCells / kHeads; ++i) {
          __builtin_prefetch(upcoming[i] + at);
          sums[i * kHeads + head].MultiplyAdd(of_own, Register::Load(rows[i] + at));
        }
      }
    }
    if constexpr (kSize > 1) {
      if (cell_size_ % kSize == 0) return;
#pragma GCC unroll 8
      for (int cell = 0; cell < kTileCells; ++cell) {
        const int64_t head = first_head + cell % kHeads, at = rest_offsets_[head];
        __builtin_prefetch(upcoming[cell / kHeads] + at);
        Register products;
        products.MultiplyAdd(Register::Load(own + at), Register::Load(rows[cell / kHeads] + at));
        sums[cell] += products.Masked(&rest_masks_[head * kSize]);
      }
    }
  }

  int64_t heads_, cell_size_;
  std::vector<int64_t> rest_offsets_;       // By head: where that register starts in a row.
  std::vector<simd::Index<S>> rest_masks_;  // By head and element of that register.
  void (*kernel_)(const CellDots&, const T*, RowList<T>, S*);
};

}  // namespace tf_csr_ops::cpu
