// SpMV on the CPU, for ordinary sums of real numbers.
//
// A loop over each row's entries spends most of its time on mispredicted ends of rows, if those are
// short and differ in length. So this kernel takes a *window* of rows in two steps. It first forms
// the terms of all their entries in one loop, which knows nothing of rows. Then it sums each row's
// segment of those terms with masked vectors, which takes no branch that depends on the length of a
// short row.
//
// The order of a row's sum does not depend on its window, and so not on the number of threads.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/device/cpu/simd.h"
#include "tf_csr_ops/cc/core/spmm/cpu/checked_links.h"
#include "tf_csr_ops/cc/core/spmm/cpu/gather_range.h"

namespace tf_csr_ops::cpu {

template <typename T, int kBytes>
class SegmentedSpmv {
 public:
  static void Run(const GatherRange<T> range) {
    TF_CSR_ASSERT(range.links.width == 1);
    Vectorized(Int<kBytes>{}, [&] {
      alignas(64) S terms[kMaxTerms + kStep];
      SegmentedSpmv(range, terms).SumAllRows();
    });
  }

 private:
  using S = Sum<T>;
  using Register = SimdRegister<S, kBytes>;

  // The terms that are formed, or summed, at once. It takes several registers that are narrower
  // than 64 bytes. With fewer terms, more rows would need a second step, which is hard to predict.
  static constexpr int kStep = 64 / sizeof(S);
  // The rows whose registers are added up together. More would not fit into the 16 of SSE and AVX2.
  static constexpr int kGroup = 8;
  // A window takes whole groups, until it has about this many terms. Smaller windows take more
  // bookkeeping, and in larger ones the memory idles while rows are summed. On a Zen 5 core, 256
  // and 2048 both took about 3% longer in the mean over 15 matrices.
  static constexpr int kWindowTerms = 512;
  // The rows of a group with more terms than this go one by one. The terms must fit the L1 cache.
  static constexpr int kMaxTerms = 128 * kStep;

  // From element kStep - n on, this is a mask that keeps the first n terms of a step.
  static constexpr auto kMasks = [] {
    std::array<simd::Index<S>, 2 * kStep> masks{};
    for (int i = 0; i < kStep; ++i) masks[i] = -1;
    return masks;
  }();

  SegmentedSpmv(const GatherRange<T>& range, S* terms)
      : range_(range), links_(range.links), terms_(terms) {}

  void SumAllRows() const {
    for (int32_t row = range_.begin; row < range_.end;) {
      const int32_t end = EndOfWindow(row);
      end > row ? SumWindow(row, end) : SumOneRow(row);
      row = std::max(end, row + 1);
    }
  }

  // It is `begin` if no group is left, or if the next one has too many terms.
  int32_t EndOfWindow(int32_t begin) const {
    const uint64_t first_entry = links_.row_pointers[begin];  // Unsigned, as it is not yet checked.
    int32_t end = begin;
    for (uint64_t limit = kMaxTerms;
         range_.end - end >= kGroup && links_.row_pointers[end + kGroup] - first_entry <= limit;
         limit = kWindowTerms) {
      end += kGroup;
    }
    return end;
  }

  void SumWindow(int32_t begin, int32_t end) const {
    const EntryRange entries = links_.Rows(begin, end);
    FormTerms(entries);
    for (int32_t row = begin; row < end; row += kGroup) {
      const int64_t* pointers = links_.row_pointers + row;
      Register sums[kGroup];
#pragma GCC unroll 8
      for (int i = 0; i < kGroup; ++i) {
        AddTerms(terms_ + (pointers[i] - entries.begin), pointers[i + 1] - pointers[i], sums[i]);
      }
      WriteTotals<kGroup>(sums, row);
    }
  }

  void SumOneRow(int32_t row) const {
    Register sums;
    for (auto [begin, end] = links_.Row(row); begin < end; begin += kMaxTerms) {
      const EntryRange piece{begin, std::min(begin + kMaxTerms, end)};
      FormTerms(piece);
      AddTerms(terms_, piece.size(), sums);
    }
    WriteTotals<1>(&sums, row);
  }

  // It goes on to the end of a step, unless the matrix ends first.
  void FormTerms(EntryRange entries) const {
    const int64_t count =
        std::min(CeilDiv<int64_t>(entries.size(), kStep) * kStep, links_.nnz - entries.begin);
    const uint32_t* cols = links_.Columns({entries.begin, entries.begin + count});
    const T *values = range_.values + entries.begin, *c = range_.c;
    using Terms = SimdRegister<S, std::min(kBytes, 32)>;  // Wider ones take longer to assemble.
    int64_t i = 0;
    for (; i + kStep <= count; i += kStep) {
#pragma GCC unroll 4
      for (int j = 0; j < kStep; j += Terms::kSize) {
        (Terms::Load(values + i + j) * Terms::Gather(c, cols + i + j)).Store(terms_ + i + j);
      }
    }
    for (; i < count; ++i) terms_[i] = S(values[i]) * S(c[cols[i]]);
  }

  static void AddTerms(const S* terms, int64_t count, Register& sums) {
    for (; count > kStep; count -= kStep, terms += kStep) {
      sums += SumOfStep([&](int i) { return Register::Load(terms + i); });
    }
    const simd::Index<S>* mask = kMasks.data() + kStep - count;
    sums += SumOfStep([&](int i) { return Register::Load(terms + i).Masked(mask + i); });
  }

  template <typename Load>
  static Register SumOfStep(Load load) {
    Register sums = load(0);
#pragma GCC unroll 4
    for (int i = Register::kSize; i < kStep; i += Register::kSize) sums += load(i);
    return sums;
  }

  template <int kCount>
  void WriteTotals(Register* sums, int32_t first_row) const {
    S totals[std::max(kCount, Register::kSize)];
    StoreTotals<kCount>(sums, totals);
    T* to = range_.r + (first_row - range_.begin);
    for (int i = 0; i < kCount; ++i) to[i] = T(totals[i]);
  }

  const GatherRange<T> range_;
  const CheckedLinks links_;
  S* const terms_;
};

}  // namespace tf_csr_ops::cpu
