// One lane's share of summing the entries of a row, for one head and any pass of ../passes.h.
//
// All lanes of a group work out the same scores and weights, and each keeps one quad of each sum in
// registers. The lanes exchange only the parts of dot products.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/attention/cuda/quads.cuh"
#include "tf_csr_ops/cc/core/attention/passes.h"

namespace tf_csr_ops::cuda {

template <typename S>
struct LaneSums {
  __device__ void Merge(const LaneSums& other) {
    const auto scales = totals.Merge(other.totals);
    first = Combination(scales.own, first, scales.other, other.first);
    second = Combination(scales.own, second, scales.other, other.second);
  }

  Totals<S> totals = {};
  Quad<S> first = {}, second = {};
};

template <typename Pass>
class CellSummer {
 public:
  using T = typename Pass::Value;
  using S = Sum<T>;

  // The lane's quads start at element `first_element` of a cell.
  __device__ CellSummer(const Pass& pass, LaneGroups groups, Walk::Place place, int32_t head,
                        int64_t first_element)
      : pass_(pass),
        groups_(groups),
        place_(place),
        head_(head),
        own_cell_(place.own * pass.heads + head),
        first_element_(first_element),
        dropout_start_(pass.dropout.is_on() ? pass.dropout.Start() : 0) {}

  __device__ LaneSums<S> SumEntries(EntryRange entries) const {
    LaneSums<S> sums;
#pragma unroll 1
    for (; entries.size() > 0; entries.begin += kInFlight) AddFirstEntries(entries, sums);
    return sums;
  }

  // Writes the results of the own cell, from the sums of all its row's entries.
  __device__ void Finish(const LaneSums<S>& sums) const {
    if constexpr (Pass::kIsByColumn) {
      StoreQuad(sums.first, pass_.result, own_cell_, first_element_);
      StoreQuad(sums.second, pass_.second_result, own_cell_, first_element_);
    } else {
      const Factors<S> factors = pass_.Finish(sums.totals);
      StoreQuad(Combination(factors.first, sums.first, factors.second, sums.second), pass_.result,
                own_cell_, first_element_);
      if constexpr (Pass::kIsGradient) {
        if (writes_scalars()) pass_.statistics[own_cell_] = Pass::StatisticsOf(sums.totals);
      }
    }
  }

 private:
  // A lane starts the loads of this many entries before it uses the first. More hide more of the
  // memory's latency, but need more registers, and idle through more of a very short row.
  static constexpr int kInFlight = sizeof(S) > 4 ? 2 : 4;

  __device__ bool writes_scalars() const { return first_element_ == 0; }

  // Adds up to kInFlight entries from the start of the range.
  __device__ void AddFirstEntries(EntryRange range, LaneSums<S>& sums) const {
    // Beyond the end, the last entry is read again and not added. So no load needs a branch.
    int64_t entries[kInFlight], cells[kInFlight];
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      entries[i] = min(range.begin + i, range.end - 1);
      cells[i] = (place_.first_other + pass_.walk.Column(entries[i])) * pass_.heads + head_;
    }
    Quad<T> firsts[kInFlight], seconds[kInFlight];
    LoadSummands<Pass::kFirstIsOnes>(pass_.first(), cells, firsts);
    if (Pass::kIsGradient) LoadSummands<Pass::kSecondIsOnes>(pass_.second(), cells, seconds);
    EntryTerms<S> terms[kInFlight];
    ReadEntries(entries, cells, terms);

    S scores[kInFlight];
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) scores[i] = pass_.score(terms[i].match, terms[i].bias);
    if (!Pass::kIsByColumn) RaiseLargest(scores, sums);
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      if (i >= range.size()) continue;
      const Factors<S> factors = Weigh(entries[i], cells[i], scores[i], terms[i], sums.totals);
      ReduceScaled<PlusTimes>(sums.first, factors.first, firsts[i]);
      if (Pass::kIsGradient) ReduceScaled<PlusTimes>(sums.second, factors.second, seconds[i]);
    }
  }

  template <bool kIsOnes>
  __device__ void LoadSummands(Cells<const T> array, const int64_t (&cells)[kInFlight],
                               Quad<T> (&quads)[kInFlight]) const {
    if constexpr (kIsOnes) {
#pragma unroll
      for (Quad<T>& quad : quads) quad = {{T(1.0f)}};
    } else {
      LoadQuads(array, cells, first_element_, quads);
    }
  }

  // Fills in all of each EntryTerms but its weight.
  __device__ void ReadEntries(const int64_t (&entries)[kInFlight],
                              const int64_t (&cells)[kInFlight],
                              EntryTerms<S> (&terms)[kInFlight]) const {
    S matches[kInFlight], products[kInFlight] = {};
    const CellPair<T> matched = pass_.matched();
    if constexpr (Pass::Score::kIsDot) {
      CellDots(groups_, matched, own_cell_, cells, matches);
    } else {
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        matches[i] = S(matched.own.elements[own_cell_]) + S(matched.other.elements[cells[i]]);
      }
    }
    if constexpr (Pass::kIsGradient)
      CellDots(groups_, pass_.compared(), own_cell_, cells, products);
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      S bias = 0, dropout = 1;
      if (pass_.bias.elements) bias = pass_.BiasOf(pass_.walk.PositionInMask(entries[i]), head_);
      if (pass_.dropout.is_on()) {
        dropout = pass_.dropout.Factor(dropout_start_, pass_.ShareIndex(place_, entries[i], head_));
      }
      terms[i] = {matches[i], bias, dropout, dropout * products[i], /*weight=*/0};
    }
  }

  // Makes the sums relative to the largest score, now that there are these too.
  __device__ static void RaiseLargest(const S (&scores)[kInFlight], LaneSums<S>& sums) {
    LaneSums<S> no_entries;
#pragma unroll
    for (const S score : scores) no_entries.totals.largest = fmax(no_entries.totals.largest, score);
    if (no_entries.totals.largest > sums.totals.largest) sums.Merge(no_entries);
  }

  __device__ Factors<S> Weigh(int64_t entry, int64_t other_cell, S score, EntryTerms<S> terms,
                              Totals<S>& totals) const {
    if constexpr (Pass::kIsByColumn) {
      const RowStatistics<S> row = pass_.statistics[other_cell];
      terms.weight = ExpOfNonPositive(score - row.largest);
      if (pass_.by_bias && writes_scalars()) {
        pass_.by_bias[pass_.ShareIndex(place_, entry, head_)] = pass_.ByBias(terms, row);
      }
      return pass_.Weigh(terms, row);
    } else {
      terms.weight = ExpOfNonPositive(score - totals.largest);
      totals.weight += terms.weight;
      if (Pass::kIsGradient) totals.by_share += terms.weight * terms.by_share;
      return pass_.Weigh(terms);
    }
  }

  const Pass& pass_;
  LaneGroups groups_;
  Walk::Place place_;
  int32_t head_;
  int64_t own_cell_, first_element_;
  uint64_t dropout_start_;
};

}  // namespace tf_csr_ops::cuda
