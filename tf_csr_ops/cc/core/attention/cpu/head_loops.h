// The vector loops of the CPU's attention. Each goes over a few rows of a dense array, where a row
// is its cells side by side, and has one number for each of those rows and heads.
//
// They are chosen once, for the sizes and the instruction set, and are called through pointers. So
// they are compiled for each type, but not again for each pass and score.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "tf_csr_ops/cc/core/attention/exp.h"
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
      // The last register moves back to overlap the one before it, so no remainder is left.
      for (int64_t start = 0; start < row_size; start += kSize) {
        const int64_t offset = std::min(start, row_size - kSize), head = offset / cell_size;
        registers_.push_back({offset, head});
        for (int i = 0; i < kSize; ++i) picks_.push_back((offset + i) / cell_size - head);
      }
      kernel_ = [](const WeightedSum& self, const Terms& terms, To* sums) {
        Vectorized(Int<kBytes>{}, [&] { self.SumPanels<kBytes>(terms, sums); });
      };
    });
  }

  // `factors` is [count, heads]. `sums` is overwritten, and must not be one of the rows.
  void operator()(const From* const* rows, const S* factors, int count, To* sums) const {
    kernel_(*this, {rows, factors, count}, sums);
  }

 private:
  struct Terms {
    const From* const* rows;
    const S* factors;
    int count;
  };

  // Where a register starts in a row, and the head that it starts in.
  struct RegisterPlace {
    int64_t offset, head;
  };

  template <int kBytes>
  void SumPanels(const Terms terms, To* sums) const {
    // More registers in a panel would not fit beside their shuffles. With fewer, each addition
    // would wait for the one before it.
    constexpr size_t kPanel = 4;
    size_t first = 0;
    for (; first + kPanel <= registers_.size(); first += kPanel) {
      SumPanel<kBytes, kPanel>(terms, first, sums);
    }
    for (; first < registers_.size(); ++first) SumPanel<kBytes, 1>(terms, first, sums);
  }

  // A register may span several heads. It loads the factors from its first head on, and a shuffle
  // gives each element that of its own. So narrow heads fill the registers as well as wide ones.
  template <int kBytes, int kCount>
  void SumPanel(const Terms terms, size_t first, To* to) const {
    using Register = SimdRegister<S, kBytes>;
    const RegisterPlace* places = &registers_[first];
    const simd::Index<S>* picks = &picks_[first * Register::kSize];
    Register sums[kCount];
    const S* factors = terms.factors;
    for (int term = 0; term < terms.count; ++term, factors += heads_) {
#pragma GCC unroll 4
      for (int i = 0; i < kCount; ++i) {
        const Register of_heads = Register::Load(factors + places[i].head);
        sums[i].MultiplyAdd(of_heads.Shuffled(picks + i * Register::kSize),
                            Register::Load(terms.rows[term] + places[i].offset));
      }
    }
#pragma GCC unroll 4
    for (int i = 0; i < kCount; ++i) sums[i].Store(to + places[i].offset);
  }

  int64_t heads_;
  std::vector<RegisterPlace> registers_;
  std::vector<simd::Index<S>> picks_;  // For each element of each register, its head in that.
  void (*kernel_)(const WeightedSum&, const Terms&, To*);
};

// The dot product of each cell of one row with the same cell of each of several others.
template <typename T>
class CellDots {
 public:
  using S = Sum<T>;

  CellDots(const Device& device, int32_t heads, int32_t cell_size)
      : heads_(heads), cell_size_(cell_size) {
    VisitRegisterFor<S>(device.vector_bytes(), cell_size, [&](auto bytes) {
      constexpr int kBytes = bytes;
      kernel_ = [](const CellDots& self, const T* own, const T* const* others, int count, S* dots) {
        Vectorized(Int<kBytes>{}, [&] { self.Multiply<kBytes>(own, others, count, dots); });
      };
    });
  }

  // `dots` is [count, heads], and up to kRegisterPadding more elements are overwritten.
  void operator()(const T* own, const T* const* others, int count, S* dots) const {
    kernel_(*this, own, others, count, dots);
  }

 private:
  // How far ahead rows are prefetched, since the hardware cannot foresee them. With less, a row
  // would not arrive in time. With more, fewer of a short row's entries would have been prefetched.
  static constexpr int kRowsAhead = 3;

  // Each dot product first fills a register with partial sums. Adding up one register by itself is
  // slow, so as many as a register has elements are added up together, into one register of dots.
  template <int kBytes>
  void Multiply(const T* own, const T* const* others, int count, S* dots) const {
    using Register = SimdRegister<S, kBytes>;
    constexpr int kSize = Register::kSize;
    const int64_t size = cell_size_, in_registers = size - size % kSize, row_size = heads_ * size;
    Register partial[kSize];
    int filled = 0;
    S* next = dots;
    const auto add_up = [&] {
      if constexpr (kSize > 1) {
#pragma GCC unroll 4
        for (int pairs = kSize / 2; pairs > 0; pairs /= 2) {
#pragma GCC unroll 8
          for (int i = 0; i < pairs; ++i)
            partial[i] = Register::PairSums(partial[2 * i], partial[2 * i + 1]);
        }
      }
      partial[0].Store(next);
      next += std::exchange(filled, 0);
    };
    for (int i = 0; i < count; ++i) {
      const T* upcoming = others[std::min(i + kRowsAhead, count - 1)];
      for (int64_t head = 0, cell = 0; head < heads_; ++head, cell += size) {
        Register sums;
        for (int64_t j = cell; j < cell + in_registers; j += kSize) {
          __builtin_prefetch(upcoming + j);
          sums.MultiplyAdd(Register::Load(own + j), Register::Load(others[i] + j));
        }
        partial[filled++] = sums;
        if (filled == kSize) add_up();
      }
    }
    if (filled > 0) add_up();

    for (int64_t rest = in_registers; rest < size; ++rest) {
      next = dots;
      for (int i = 0; i < count; ++i) {
        for (int64_t j = rest; j < row_size; j += size) *next++ += S(own[j]) * S(others[i][j]);
      }
    }
  }

  int32_t heads_, cell_size_;
  void (*kernel_)(const CellDots&, const T*, const T* const*, int, S*);
};

// Replaces each number by its ExpOfNonPositive. It also changes up to kRegisterPadding more.
template <typename S>
void Exponentiate(const Device& device, S* numbers, int64_t count) {
  VisitVectorBytes(device.vector_bytes(), [&](auto bytes) {
    Vectorized(bytes, [=] {
      constexpr int kSize = decltype(bytes)::value / sizeof(S);
      for (S* next = numbers; next < numbers + count; next += kSize) {
#pragma GCC unroll 1  // Left as a loop, it is vectorised.
        for (int i = 0; i < kSize; ++i) next[i] = ExpOfNonPositive(next[i]);
      }
    });
  });
}

}  // namespace tf_csr_ops::cpu
