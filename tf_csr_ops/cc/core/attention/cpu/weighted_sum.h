// The loop of the CPU's attention that sums a few rows of a dense array. A row is its cells side by
// side, and has a factor for each of them.
//
// Its kernel is chosen once, for the sizes and the instruction set, and is called through a
// pointer. So it is compiled for each type, but not again for each pass and score.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "tf_csr_ops/cc/core/attention/cpu/row_list.h"
#include "tf_csr_ops/cc/core/device/cpu/device.h"
#include "tf_csr_ops/cc/core/device/cpu/simd.h"

namespace tf_csr_ops::cpu {

// The most elements in a vector register. An array of factors needs this many more after its end.
inline constexpr int kRegisterPadding = 16;

// Rows of an array of From, each times a factor for each head, summed into one row of To.
template <typename From, typename To>
class WeightedSum {
 public:
  using S = Sum<From>;

  WeightedSum(const Device& device, int32_t heads, int32_t cell_size) : heads_(heads) {
    const int64_t row_size = int64_t{heads} * cell_size;
    VisitRegisterFor<S>(device.vector_bytes(), row_size, [&](auto bytes) {
      constexpr int kBytes = bytes, kSize = kBytes / sizeof(S);
      // Registers that would pass the end of the row move back to overlap those before them, so
      // that all panels are full and no remainder is left.
      for (int64_t start = 0; start < row_size || registers_.size() % kPanel > 0; start += kSize) {
        const int64_t offset = std::min(start, row_size - kSize), head = offset / cell_size;
        registers_.push_back({offset, head});
        for (int i = 0; i < kSize; ++i) picks_.push_back((offset + i) / cell_size - head);
      }
      const bool spans_heads = heads > 1 && cell_size % kSize > 0;
      kernel_ = spans_heads ? SumPanels<kBytes, true> : SumPanels<kBytes, false>;
    });
  }

  // `factors` is [count, heads]. `sums` is overwritten, and must not be one of the rows.
  void operator()(RowList<From> terms, const S* factors, To* sums) const {
    kernel_(*this, terms, factors, sums);
  }

 private:
  // The registers that are summed side by side. More would not fit beside their shuffles. With
  // fewer, each addition would wait for the one before it.
  static constexpr int kPanel = 4;

  // Where a register starts in a row, and the head that it starts in.
  struct RegisterPlace {
    int64_t offset, head;
  };

  template <int kBytes, bool kSpansHeads>
  static void SumPanels(const WeightedSum& self, RowList<From> terms, const S* factors, To* sums) {
    Vectorized(Int<kBytes>{}, [=, &self] {
      for (size_t first = 0; first < self.registers_.size(); first += kPanel) {
        self.SumPanel<kBytes, kSpansHeads>(first, terms, factors, sums);
      }
    });
  }

  // A register that may span several heads loads the factors from its first head on, and a shuffle
  // gives each element that of its own. So narrow heads fill the registers as well as wide ones.
  template <int kBytes, bool kSpansHeads>
  void SumPanel(size_t first, RowList<From> terms, const S* factors, To* to) const {
    using Register = SimdRegister<S, kBytes>;
    const RegisterPlace* places = &registers_[first];
    const simd::Index<S>* picks = &picks_[first * Register::kSize];
    Register sums[kPanel];
    for (int term = 0; term < terms.count; ++term, factors += heads_) {
#pragma GCC unroll 8
      for (int i = 0; i < kPanel; ++i) {
        __builtin_prefetch(terms.upcoming[term] + places[i].offset);
        const Register elements = Register::Load(terms.rows[term] + places[i].offset);
        if constexpr (kSpansHeads) {
          const Register of_heads = Register::Load(factors + places[i].head);
          sums[i].MultiplyAdd(of_heads.Shuffled(picks + i * Register::kSize), elements);
        } else {
          sums[i].MultiplyAdd(factors[places[i].head], elements);
        }
      }
    }
#pragma GCC unroll 8
    for (int i = 0; i < kPanel; ++i) sums[i].Store(to + places[i].offset);
  }

  int64_t heads_;
  std::vector<RegisterPlace> registers_;
  std::vector<simd::Index<S>> picks_;  // For each element of each register, its head in that.
  void (*kernel_)(const WeightedSum&, RowList<From>, const S*, To*);
};

}  // namespace tf_csr_ops::cpu
