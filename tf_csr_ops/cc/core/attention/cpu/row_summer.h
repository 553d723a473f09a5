// One thread's means of summing the entries of a row, for any pass of ../passes.h.
//
// It takes the entries in *bundles*, and all heads at once. Each step is a loop over the whole
// bundle, which can be vectorised: the matches, the scores, their exponentials, the factors and the
// weighted sums. A bundle has its own largest score, and is then merged with those before it.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "tf_csr_ops/cc/core/attention/cpu/head_loops.h"
#include "tf_csr_ops/cc/core/attention/passes.h"

namespace tf_csr_ops::cpu {

// All sums of a pass, for all heads of one row and some of its entries.
template <typename S>
struct RowSums {
  std::vector<Totals<S>> totals;
  std::vector<S> first, second;
};

template <typename Pass>
class RowSummer {
 public:
  using T = typename Pass::Value;
  using S = Sum<T>;

  RowSummer(const Device& device, const Pass& pass)
      : device_(device),
        pass_(pass),
        heads_(pass.heads),
        match_(device, heads_, pass.query.size),
        compare_(device, heads_, pass.value.size),
        first_(device, heads_, pass.first().size),
        second_(device, heads_, pass.second().size),
        bundle_(NewSums()),
        merged_(NewSums()) {
    for (auto* numbers :
         {&matches_, &biases_, &by_shares_, &weights_, &first_factors_, &second_factors_}) {
      numbers->resize(kBundle * heads_ + kRegisterPadding);
    }
    for (auto* numbers : {&largest_, &total_weights_, &total_by_shares_}) numbers->resize(heads_);
    dropouts_.resize(kBundle * heads_, 1);
  }

  RowSums<S> NewSums() const {
    return {std::vector<Totals<S>>(heads_), std::vector<S>(heads_ * pass_.first().size),
            std::vector<S>(heads_ * pass_.second().size)};
  }

  // Overwrites `sums` with those of the entries.
  void SumEntries(Walk::Place place, EntryRange entries, RowSums<S>& sums) {
    const auto bundle_from = [&](int64_t begin) {
      return EntryRange{begin, std::min(begin + kBundle, entries.end)};
    };
    SumBundle(place, bundle_from(entries.begin), sums);
    for (int64_t begin = entries.begin + kBundle; begin < entries.end; begin += kBundle) {
      SumBundle(place, bundle_from(begin), bundle_);
      Merge(bundle_, sums);
    }
  }

  void Merge(const RowSums<S>& other, RowSums<S>& sums) {
    S* scales = first_factors_.data();
    for (int64_t head = 0; head < heads_; ++head) {
      const auto [own, of_other] = sums.totals[head].Merge(other.totals[head]);
      scales[head] = own;
      scales[heads_ + head] = of_other;
    }
    first_.of_sums(std::array<const S*, 2>{sums.first.data(), other.first.data()}.data(), scales, 2,
                   merged_.first.data());
    second_.of_sums(std::array<const S*, 2>{sums.second.data(), other.second.data()}.data(), scales,
                    2, merged_.second.data());
    std::swap(sums.first, merged_.first);
    std::swap(sums.second, merged_.second);
  }

  // Writes the results of the own row, from the sums of all its entries.
  void Finish(Walk::Place place, const RowSums<S>& sums) {
    const int64_t cell = place.own * heads_;
    const S* rows[] = {sums.first.data(), sums.second.data()};
    S* factors = first_factors_.data();
    if constexpr (Pass::kIsByColumn) {
      std::fill_n(factors, heads_, 1);
      first_.into_result(rows, factors, 1, pass_.result[cell]);
      second_.into_result(rows + 1, factors, 1, pass_.second_result[cell]);
    } else {
      for (int64_t head = 0; head < heads_; ++head) {
        const Factors<S> of_head = pass_.Finish(sums.totals[head]);
        factors[head] = of_head.first;
        factors[heads_ + head] = of_head.second;
        if constexpr (Pass::kIsGradient) {
          pass_.statistics[cell + head] = Pass::StatisticsOf(sums.totals[head]);
        }
      }
      first_.into_result(rows, factors, Pass::kIsGradient ? 2 : 1, pass_.result[cell]);
    }
  }

 private:
  // Larger bundles need fewer merges. But their rows must stay in the cache from one step to the
  // next, and are all asked for at once.
  static constexpr int64_t kBundle = 32;

  // The loops for the first sum, or for the second.
  struct SumLoops {
    SumLoops(const Device& device, int32_t heads, int32_t cell_size)
        : of_rows(device, heads, cell_size),
          of_sums(device, heads, cell_size),
          into_result(device, heads, cell_size) {}

    WeightedSum<T, S> of_rows;
    WeightedSum<S, S> of_sums;
    WeightedSum<S, T> into_result;
  };

  void SumBundle(Walk::Place place, EntryRange entries, RowSums<S>& sums) {
    count_ = entries.size();
    for (int i = 0; i < count_; ++i) {
      other_cells_[i] = (place.first_other + pass_.walk.Column(entries.begin + i)) * heads_;
    }
    ReadEntries(place, entries.begin);
    FindWeights();
    FindFactors(place, entries.begin);
    if constexpr (!Pass::kIsByColumn) FindTotals(sums.totals.data());
    SumRows<Pass::kFirstIsOnes>(first_, pass_.first(), first_factors_.data(), sums.first.data());
    if constexpr (Pass::kIsGradient) {
      SumRows<Pass::kSecondIsOnes>(second_, pass_.second(), second_factors_.data(),
                                   sums.second.data());
    }
  }

  // Calls visit(i, head, at) on each entry of the bundle and each head. `at` indexes their numbers.
  // The heads go four at a time, which every processor can do in vectors.
  template <typename Visit>
  [[gnu::flatten]] void ForEachShare(Visit visit) const {
    const int64_t count = count_, heads = heads_;
    int64_t first = 0;
    for (; first + 4 <= heads; first += 4) {
      for (int64_t i = 0; i < count; ++i) {
#pragma GCC ivdep
#pragma GCC unroll 1  // Left as a loop, it is vectorised.
        for (int lane = 0; lane < 4; ++lane) visit(i, first + lane, i * heads + first + lane);
      }
    }
    for (; first < heads; ++first) {
      for (int64_t i = 0; i < count; ++i) visit(i, first, i * heads + first);
    }
  }

  // The same, where only `at` is needed.
  template <typename Visit>
  [[gnu::flatten]] void ForEachNumber(Visit visit) const {
    const int64_t shares = count_ * heads_;
#pragma GCC ivdep
    for (int64_t at = 0; at < shares; ++at) visit(at);
  }

  const T* const* OtherRows(Cells<const T> array) {
    for (int i = 0; i < count_; ++i) other_rows_[i] = array[other_cells_[i]];
    return other_rows_;
  }

  // Fills in all of each EntryTerms but its weight.
  void ReadEntries(Walk::Place place, int64_t first_entry) {
    const int64_t own_cell = place.own * heads_;
    const CellPair<T> matched = pass_.matched();
    const T *own = matched.own[own_cell], *const *others = OtherRows(matched.other);
    if constexpr (Pass::Score::kIsDot) {
      match_(own, others, count_, matches_.data());
    } else {
      ForEachShare([&](int64_t i, int64_t head, int64_t at) {
        matches_[at] = S(own[head]) + S(others[i][head]);
      });
    }
    if constexpr (Pass::kIsGradient) {
      const CellPair<T> compared = pass_.compared();
      compare_(compared.own[own_cell], OtherRows(compared.other), count_, by_shares_.data());
    }
    if (pass_.bias.elements) {
      ForEachShare([&](int64_t i, int64_t head, int64_t at) {
        biases_[at] = pass_.BiasOf(pass_.walk.PositionInMask(first_entry + i), head);
      });
    }
    if (pass_.dropout.is_on()) {
      const uint64_t start = pass_.dropout.Start();
      ForEachShare([&](int64_t i, int64_t head, int64_t at) {
        dropouts_[at] = pass_.dropout.Factor(start, pass_.ShareIndex(place, first_entry + i, head));
        by_shares_[at] *= Pass::kIsGradient ? dropouts_[at] : 0;
      });
    }
  }

  void FindWeights() {
    ForEachNumber([&](int64_t at) { weights_[at] = pass_.score(matches_[at], biases_[at]); });
    if constexpr (Pass::kIsByColumn) {
      ForEachShare([&](int64_t i, int64_t head, int64_t at) {
        weights_[at] -= pass_.statistics[other_cells_[i] + head].largest;
      });
    } else {
      std::fill(largest_.begin(), largest_.end(), kLowestScore<S>);
      ForEachShare([&](int64_t, int64_t head, int64_t at) {
        const S score = weights_[at], largest = largest_[head];
        largest_[head] = score > largest ? score : largest;
      });
      ForEachShare([&](int64_t, int64_t head, int64_t at) { weights_[at] -= largest_[head]; });
    }
    Exponentiate(device_, weights_.data(), count_ * heads_);
  }

  EntryTerms<S> TermsAt(int64_t at) const {
    return {matches_[at], biases_[at], dropouts_[at], by_shares_[at], weights_[at]};
  }

  void FindFactors(Walk::Place place, int64_t first_entry) {
    const auto store = [&](int64_t at, Factors<S> factors) {
      first_factors_[at] = factors.first;
      if (Pass::kIsGradient) second_factors_[at] = factors.second;
    };
    if constexpr (Pass::kIsByColumn) {
      ForEachShare([&](int64_t i, int64_t head, int64_t at) {
        store(at, pass_.Weigh(TermsAt(at), pass_.statistics[other_cells_[i] + head]));
      });
      if (!pass_.by_bias) return;
      ForEachShare([&](int64_t i, int64_t head, int64_t at) {
        pass_.by_bias[pass_.ShareIndex(place, first_entry + i, head)] =
            pass_.ByBias(TermsAt(at), pass_.statistics[other_cells_[i] + head]);
      });
    } else {
      ForEachNumber([&](int64_t at) { store(at, pass_.Weigh(TermsAt(at))); });
    }
  }

  // It overwrites by_shares_, which nothing needs any more.
  void FindTotals(Totals<S>* totals) {
    SumOverEntries(weights_.data(), total_weights_.data());
    if constexpr (Pass::kIsGradient) {
      ForEachNumber([&](int64_t at) { by_shares_[at] *= weights_[at]; });
      SumOverEntries(by_shares_.data(), total_by_shares_.data());
    }
    for (int64_t head = 0; head < heads_; ++head) {
      totals[head] = {largest_[head], total_weights_[head], total_by_shares_[head]};
    }
  }

  void SumOverEntries(const S* numbers, S* sums) const {
    std::fill_n(sums, heads_, 0);
    ForEachShare([&](int64_t, int64_t head, int64_t at) { sums[head] += numbers[at]; });
  }

  template <bool kIsOnes>
  void SumRows(const SumLoops& loops, Cells<const T> array, const S* factors, S* sums) {
    if constexpr (kIsOnes) {
      SumOverEntries(factors, sums);
    } else {
      loops.of_rows(OtherRows(array), factors, count_, sums);
    }
  }

  const Device& device_;
  const Pass pass_;
  const int64_t heads_;
  const CellDots<T> match_, compare_;
  const SumLoops first_, second_;
  RowSums<S> bundle_, merged_;  // Scratch for SumEntries and for Merge.

  // The current bundle.
  int count_ = 0;
  int64_t other_cells_[kBundle];  // The first cell of each other row.
  const T* other_rows_[kBundle];  // The result of OtherRows.
  // These are [count_, heads_]. Biases stay 0 and dropouts stay 1 if the call has none.
  std::vector<S> matches_, biases_, dropouts_, by_shares_, weights_;
  std::vector<S> first_factors_, second_factors_;
  std::vector<S> largest_, total_weights_, total_by_shares_;  // [heads_]
};

}  // namespace tf_csr_ops::cpu
