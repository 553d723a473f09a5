// One thread's means of summing the entries of a row, for any pass of ../passes.h.
//
// It takes the entries in *bundles*, and all heads at once. Each step is a vector loop over the
// whole bundle: the dot products (cell_dots.h), the factors (bundle.h) and the weighted sums
// (weighted_sum.h). A bundle has its own largest score, and is then merged with those before it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "tf_csr_ops/cc/core/attention/cpu/bundle.h"
#include "tf_csr_ops/cc/core/attention/cpu/cell_dots.h"
#include "tf_csr_ops/cc/core/attention/cpu/weighted_sum.h"
#include "tf_csr_ops/cc/core/attention/passes.h"

namespace tf_csr_ops::cpu {

template <typename Pass>
class RowSummer {
 public:
  using T = typename Pass::Value;
  using S = Sum<T>;

  RowSummer(const Device& device, const Pass& pass)
      : pass_(pass),
        heads_(pass.heads),
        match_(device, heads_, pass.query.size),
        compare_(device, heads_, pass.value.size),
        first_(device, heads_, pass.first().size),
        second_(device, heads_, pass.second().size),
        bundle_(device, pass),
        of_bundle_(NewSums()),
        merged_(NewSums()),
        scales_(2 * heads_ + kRegisterPadding) {}

  RowSums<S> NewSums() const {
    return {std::vector<Totals<S>>(heads_), std::vector<S>(heads_ * pass_.first().size),
            std::vector<S>(heads_ * pass_.second().size)};
  }

  // Overwrites `sums` with those of the entries.
  void SumEntries(Walk::Place place, EntryRange entries, RowSums<S>& sums) {
    const auto bundle_from = [&](int64_t begin) {
      return EntryRange{begin, std::min(begin + kBundleEntries, entries.end)};
    };
    SumBundle(place, bundle_from(entries.begin), sums);
    for (int64_t begin = entries.begin + kBundleEntries; begin < entries.end;
         begin += kBundleEntries) {
      SumBundle(place, bundle_from(begin), of_bundle_);
      Merge(of_bundle_, sums);
    }
  }

  void Merge(const RowSums<S>& other, RowSums<S>& sums) {
    S* scales = scales_.data();
    for (int64_t head = 0; head < heads_; ++head) {
      // By column, all weights are already relative to the same score.
      const auto [own, of_other] = Pass::kIsByColumn ? typename Totals<S>::Scales{1, 1}
                                                     : sums.totals[head].Merge(other.totals[head]);
      scales[head] = own;
      scales[heads_ + head] = of_other;
    }
    const S* firsts[] = {sums.first.data(), other.first.data()};
    const S* seconds[] = {sums.second.data(), other.second.data()};
    first_.of_sums({firsts, firsts, 2}, scales, merged_.first.data());
    second_.of_sums({seconds, seconds, 2}, scales, merged_.second.data());
    std::swap(sums.first, merged_.first);
    std::swap(sums.second, merged_.second);
  }

  // Writes the results of the own row, from the sums of all its entries.
  void Finish(Walk::Place place, const RowSums<S>& sums) {
    const int64_t cell = place.own * heads_;
    const S* rows[] = {sums.first.data(), sums.second.data()};
    S* factors = scales_.data();
    if constexpr (Pass::kIsByColumn) {
      std::fill_n(factors, heads_, 1);
      first_.into_result({rows, rows, 1}, factors, pass_.result[cell]);
      second_.into_result({rows + 1, rows + 1, 1}, factors, pass_.second_result[cell]);
    } else {
      for (int64_t head = 0; head < heads_; ++head) {
        const Factors<S> of_head = pass_.Finish(sums.totals[head]);
        factors[head] = of_head.first;
        factors[heads_ + head] = of_head.second;
        if constexpr (Pass::kIsGradient) {
          StatisticsOfRow(pass_.statistics + cell, heads_)
              .Set(head, Pass::StatisticsOf(sums.totals[head]));
        }
      }
      first_.into_result({rows, rows, Pass::kIsGradient ? 2 : 1}, factors, pass_.result[cell]);
    }
  }

 private:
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
    bundle_.Select(place, entries);
    if constexpr (Pass::Score::kIsDot) FindDots(match_, pass_.matched(), bundle_.matches());
    if constexpr (Pass::kIsGradient) FindDots(compare_, pass_.compared(), bundle_.by_shares());
    bundle_.Weigh(sums);
    if constexpr (!Pass::kFirstIsOnes) {
      first_.of_rows(bundle_.OtherRows(pass_.first()), bundle_.first_factors(), sums.first.data());
    }
    if constexpr (Pass::kIsGradient && !Pass::kSecondIsOnes) {
      second_.of_rows(bundle_.OtherRows(pass_.second()), bundle_.second_factors(),
                      sums.second.data());
    }
  }

  void FindDots(const CellDots<T>& multiply, CellPair<T> arrays, S* dots) {
    multiply(bundle_.OwnRow(arrays.own), bundle_.OtherRows(arrays.other), dots);
  }

  const Pass pass_;
  const int64_t heads_;
  const CellDots<T> match_, compare_;
  const SumLoops first_, second_;
  Bundle<Pass> bundle_;
  RowSums<S> of_bundle_, merged_;  // Scratch for SumEntries and for Merge.
  std::vector<S> scales_;          // [2, heads_], the factors of Merge and of Finish.
};

}  // namespace tf_csr_ops::cpu
