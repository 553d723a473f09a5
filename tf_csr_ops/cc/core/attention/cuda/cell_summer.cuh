// One lane's share of summing the entries of a row, for one head and any pass of ../passes.h.
//
// A lane has a quad of each cell (quads.cuh), and a slot in each burst of entries (bursts.cuh). For
// each burst it loads its quad of the four other cells, works out the factors of its own slot's
// entry, and adds each quad with the factor from that entry's slot.
//
// Most of the time goes to waiting for the other cells. So all loads of a burst, and that of the
// next burst's column, start before any of them is used.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/attention/cuda/lane_sums.cuh"

namespace tf_csr_ops::cuda {

// Which part of the dense arrays a lane works on.
struct LanePlace {
  Walk::Place row;
  int32_t head;
  uint32_t first_element;  // Where its quad starts in a cell.
};

template <typename Pass>
class CellSummer {
 public:
  using T = typename Pass::Value;
  using S = Sum<T>;
  using Sums = LaneSums<Pass>;

  __device__ CellSummer(const Pass& pass, LaneGroups groups, LanePlace place)
      : pass_(pass),
        groups_(groups),
        place_(place),
        own_cell_(place.row.own * pass.heads + place.head),
        first_other_cell_(place.row.first_other * pass.heads + place.head),
        matched_(SliceOf(pass.matched().other, first_other_cell_)),
        compared_(SliceOf(pass.compared().other, first_other_cell_)) {
    if (kIsDot) own_matched_ = SliceOf(pass.matched().own, own_cell_).LoadFirstRow();
    if (!kIsDot) own_matched_.elements[0] = pass.matched().own.elements[own_cell_];
    if (Pass::kIsGradient) own_compared_ = SliceOf(pass.compared().own, own_cell_).LoadFirstRow();
    if (pass.dropout.is_on()) dropout_start_ = pass.dropout.Start();
  }

  // The whole warp must call it, since its groups go through their bursts together.
  __device__ Sums SumEntries(EntryRange entries) const {
    Sums sums;
    Burst next = BurstAt(entries.begin + Slot(), entries.size());
#pragma unroll 1
    while (__any_sync(kAllLanes, next.left > 0)) {
      const Burst burst = next;
      next = BurstAt(burst.entry + kBurstSize, burst.left - kBurstSize);
      Add(burst, sums);
    }
    sums.SumSlots();
    return sums;
  }

  // Writes the results of the own cell, from the sums of all its row's entries.
  __device__ void Finish(const Sums& sums) const {
    if constexpr (Pass::kIsByColumn) {
      Store(sums.first, pass_.result);
      Store(sums.second, pass_.second_result);
    } else if constexpr (Pass::kIsGradient) {
      const Factors<S> factors = pass_.Finish(sums.totals);
      Store(Combination(factors.first, sums.first, factors.second, sums.second), pass_.result);
      if (place_.first_element == 0) pass_.statistics[own_cell_] = Pass::StatisticsOf(sums.totals);
    } else {
      Store(Scaled(pass_.Finish(sums.totals).first, sums.first), pass_.result);
    }
  }

 private:
  static constexpr bool kIsDot = Pass::Score::kIsDot;

  // A burst, as one lane sees it.
  struct Burst {
    __device__ bool fills_own_slot() const { return Slot() < left; }

    int left;       // The entries from the burst's first to the end of the run. It may be negative.
    int64_t entry;  // The one in the lane's slot.
    // Its column. An empty slot has 0, whose cells are read and not added, to spare a branch.
    uint32_t column;
  };

  __device__ Burst BurstAt(int64_t entry, int left) const {
    return {left, entry, Slot() < left ? uint32_t(pass_.walk.Column(entry)) : 0};
  }

  __device__ void Add(const Burst& burst, Sums& sums) const {
    PerEntry<uint32_t> columns;
    GatherSlots(burst.column, columns);
    // The lane's parts of the dot products, for the match and for by_share.
    PerEntry<S> matches = {}, products = {};
    const bool has_panels = pass_.widest_cell() > kPanelSize;
    if (has_panels) {
      if (kIsDot) AddDotsOfAllPanels(pass_.matched(), columns, matches);
      if (Pass::kIsGradient) AddDotsOfAllPanels(pass_.compared(), columns, products);
    }

    PerEntry<Quad<T>> matched, compared;
    if (kIsDot) matched_.Load(columns, matched);
    compared_.Load(columns, compared);
    const int64_t other_cell = first_other_cell_ + uint64_t{burst.column} * uint32_t(pass_.heads);
    const T other_matched = kIsDot ? T{} : pass_.matched().other.elements[other_cell];
    RowStatistics<S> row;
    if constexpr (Pass::kIsByColumn) row = pass_.statistics[other_cell];
    EntryTerms<S> terms = BiasAndDropoutOf(burst);

    if (!has_panels) {
      if (kIsDot) AddDots(own_matched_, matched, matches);
      if (Pass::kIsGradient) AddDots(own_compared_, compared, products);
    }
    terms.match =
        kIsDot ? SumForOwnSlot(matches, groups_) : S(own_matched_.elements[0]) + S(other_matched);
    if (Pass::kIsGradient) terms.by_share = terms.dropout * SumForOwnSlot(products, groups_);
    const Factors<S> factors = Weigh(burst, terms, row, sums);
    // ByRow sums keys twice. The other passes sum values or gradients first.
    const bool is_by_row = Pass::kIsGradient && !Pass::kIsByColumn;
    AddScaled(burst, factors.first, is_by_row ? matched : compared, sums.first);
    if (Pass::kIsGradient) AddScaled(burst, factors.second, matched, sums.second);
  }

  __device__ EntryTerms<S> BiasAndDropoutOf(const Burst& burst) const {
    EntryTerms<S> terms{/*match=*/0, /*bias=*/0, /*dropout=*/1};
    if (pass_.bias.elements && burst.fills_own_slot()) {
      terms.bias = pass_.BiasOf(pass_.walk.PositionInMask(burst.entry), place_.head);
    }
    if (pass_.dropout.is_on() && burst.fills_own_slot()) {
      terms.dropout = pass_.dropout.Factor(dropout_start_, ShareIndexOf(burst));
    }
    return terms;
  }

  __device__ int64_t ShareIndexOf(const Burst& burst) const {
    return pass_.ShareIndex(place_.row, burst.entry, place_.head);
  }

  // The factors of the entry in the lane's slot. Only ByColumn reads `row`.
  __device__ Factors<S> Weigh(const Burst& burst, EntryTerms<S> terms, const RowStatistics<S>& row,
                              Sums& sums) const {
    const S score = pass_.score(terms.match, terms.bias);
    if constexpr (Pass::kIsByColumn) {
      terms.weight = ExpOfNonPositive(score - row.largest);
      const bool is_first_in_slot = place_.first_element < kBurstSize * kQuadSize;
      if (pass_.by_bias && is_first_in_slot && burst.fills_own_slot()) {
        pass_.by_bias[ShareIndexOf(burst)] = pass_.ByBias(terms, row);
      }
      return pass_.Weigh(terms, row);
    } else {
      sums.RaiseLargest(burst.fills_own_slot() ? score : kLowestScore<S>);
      terms.weight = ExpOfNonPositive(score - sums.totals.largest);
      if (burst.fills_own_slot()) {
        sums.totals.weight += terms.weight;
        if (Pass::kIsGradient) sums.totals.by_share += terms.weight * terms.by_share;
      }
      return pass_.Weigh(terms);
    }
  }

  // Adds each entry's quad times its slot's factor. A scalar sum adds ones instead of the quads.
  template <int kSize>
  __device__ static void AddScaled(const Burst& burst, S factor, const PerEntry<Quad<T>>& quads,
                                   Pack<S, kSize>& sums) {
    if constexpr (kSize == 1) {
      if (burst.fills_own_slot()) sums.elements[0] += factor;
    } else {
      PerEntry<S> factors;
      GatherSlots(factor, factors);
#pragma unroll
      for (int i = 0; i < kBurstSize; ++i) {
        if (i < burst.left) ReduceScaled<PlusTimes>(sums, factors[i], quads[i]);
      }
    }
  }

  // A lane sums only the quads of its own panel, but a dot product needs those of all.
  __device__ void AddDotsOfAllPanels(CellPair<T> arrays, const PerEntry<uint32_t>& columns,
                                     PerEntry<S>& dots) const {
#pragma unroll 1
    for (uint32_t first = Lane() * kQuadSize; first < arrays.own.size; first += kPanelSize) {
      PerEntry<Quad<T>> others;
      LaneSlice(arrays.other, pass_.heads, first_other_cell_, first).Load(columns, others);
      AddDots(LaneSlice(arrays.own, pass_.heads, own_cell_, first).LoadFirstRow(), others, dots);
    }
  }

  template <typename Element>
  __device__ LaneSlice<Element> SliceOf(Cells<Element> array, int64_t cell) const {
    return {array, pass_.heads, cell, place_.first_element};
  }

  template <int kSize>
  __device__ void Store(const Pack<S, kSize>& sums, Cells<T> array) const {
    if constexpr (kSize == kQuadSize) {
      SliceOf(array, own_cell_).StoreFirstRow(sums);
    } else if (place_.first_element == 0) {
      array.elements[own_cell_] = T(sums.elements[0]);
    }
  }

  const Pass& pass_;
  LaneGroups groups_;
  LanePlace place_;
  int64_t own_cell_, first_other_cell_;  // The second is the cell of column 0.
  // The lane's quads of the other arrays of Pass::matched and Pass::compared, and of the own cells.
  // An additive query or key is one number, and has no use for its slice.
  LaneSlice<const T> matched_, compared_;
  Quad<T> own_matched_, own_compared_;
  uint64_t dropout_start_ = 0;
};

}  // namespace tf_csr_ops::cuda
