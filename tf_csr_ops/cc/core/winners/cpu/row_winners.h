// The search for the winners of one row of a max or min SpMM.
//
// It takes a *panel* of adjacent elements at a time, so few that their results and their winners
// stay in vector registers while the row's entries go by.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tf_csr_ops/cc/core/device/cpu/simd.h"
#include "tf_csr_ops/cc/core/winners/is_winner.h"
#include "tf_csr_ops/cc/core/winners/spmm_terms.h"

namespace tf_csr_ops::cpu {

// Writes the winning entries of kCount * kLanes elements, which are `results`. Their column of B
// starts at `b`. The last register is at `last_register`, and may overlap those before it.
template <typename Semiring, int kLanes, int kCount, typename T>
void FindPanelWinners(const SpmmTerms<T>& terms, int64_t nnz, EntryRange entries, const T* b,
                      const T* results, int64_t last_register, int32_t* winning_entries) {
  const auto offset_of = [&](int i) { return std::min<int64_t>(i * kLanes, last_register); };
  // The integers are as wide as the values, so that a comparison selects them without conversion.
  simd::Index<T> winners[kCount][kLanes];
#pragma GCC unroll 8
  for (int i = 0; i < kCount; ++i) std::fill_n(winners[i], kLanes, kNoWinner);
  for (int64_t entry = entries.begin; entry < entries.end; ++entry) {
    const T scale = terms.a.values[entry];
    const T* linked = b + terms.a.cols[entry] * terms.width;
    // The hardware cannot foresee the rows of B. With a shorter distance, a row would not arrive in
    // time. With a longer one, it could be evicted before its use.
    constexpr int kAhead = 8;
    const T* upcoming = b + terms.a.cols[std::min(entry + kAhead, nnz - 1)] * terms.width;
#pragma GCC unroll 8
    for (int i = 0; i < kCount; ++i) {
      const int64_t offset = offset_of(i);
      __builtin_prefetch(upcoming + offset);
#pragma GCC unroll 1  // Left as a loop, it is vectorised.
      for (int lane = 0; lane < kLanes; ++lane) {
        const T term = Semiring::Combine(scale, linked[offset + lane]);
        const simd::Index<T> so_far = winners[i][lane],
                             first = std::min<simd::Index<T>>(so_far, entry);
        winners[i][lane] = IsWinner(term, results[offset + lane]) ? first : so_far;
      }
    }
  }
#pragma GCC unroll 8
  for (int i = 0; i < kCount; ++i) std::copy_n(winners[i], kLanes, winning_entries + offset_of(i));
}

// For each element of a row of the product, writes the entry of A that wins, or kNoWinner. The row
// must fill a register of kBytes. A has `nnz` entries.
template <typename Semiring, int kBytes, typename T>
void FindRowWinners(const SpmmTerms<T>& terms, int64_t nnz, EntryRange entries,
                    typename SpmmTerms<T>::Starts starts, int32_t* winning_entries) {
  // The registers in a panel. With fewer, a wide row would need more passes over its entries. More
  // would not fit into the 16 registers of SSE and AVX2.
  constexpr int kRegisters = 4, kLanes = kBytes / sizeof(T);
  const int64_t last_register = terms.width - kLanes;
  for (int64_t start = 0; start < terms.width; start += kRegisters * kLanes) {
    const int64_t first = std::min(start, last_register);
    FindPanelWinners<Semiring, kLanes, kRegisters>(
        terms, nnz, entries, terms.b + starts.in_b + first,
        terms.product + starts.in_product + first, last_register - first, winning_entries + first);
  }
}

}  // namespace tf_csr_ops::cpu
