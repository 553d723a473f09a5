// A few consecutive entries of a row, and the numbers that a pass of ../passes.h works out for each
// of them and each head: from the matches to the factors.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "tf_csr_ops/cc/core/attention/cpu/cell_dots.h"
#include "tf_csr_ops/cc/core/attention/cpu/weighted_sum.h"
#include "tf_csr_ops/cc/core/attention/passes.h"

namespace tf_csr_ops::cpu {

// Larger bundles need fewer merges, but their rows must stay in the cache from one step to the
// next. On a Zen 5 core and a power-law graph, 64 took about 5% less time than 32.
inline constexpr int64_t kBundleEntries = 64;
static_assert(kBundleEntries % kTileCells == 0);

// All sums of a pass, for all heads of one row and some of its entries.
template <typename S>
struct RowSums {
  std::vector<Totals<S>> totals;
  std::vector<S> first, second;
};

// The statistics of all heads of a row. In their memory, the CPU keeps first all the largest
// scores, then the inverse totals and then the means, so that a vector can load several heads.
template <typename Statistics>
class StatisticsOfRow {
 public:
  using S = decltype(Statistics::largest);

  StatisticsOfRow(Statistics* memory, int64_t heads) : numbers_(&memory->largest), heads_(heads) {}

  RowStatistics<S> operator[](int64_t head) const {
    return {numbers_[head], numbers_[heads_ + head], numbers_[2 * heads_ + head]};
  }

  void Set(int64_t head, const RowStatistics<S>& statistics) const {
    numbers_[head] = statistics.largest;
    numbers_[heads_ + head] = statistics.inverse_total;
    numbers_[2 * heads_ + head] = statistics.mean;
  }

 private:
  std::conditional_t<std::is_const_v<Statistics>, const S, S>* numbers_;
  int64_t heads_;
};

// Replaces each number by its ExpOfNonPositive. It also changes up to kRegisterPadding more.
template <typename S>
void Exponentiate(int vector_bytes, S* numbers, int64_t count) {
  VisitVectorBytes(vector_bytes, [&](auto bytes) {
    Vectorized(bytes, [=] {
      constexpr int kSize = decltype(bytes)::value / sizeof(S);
      for (S* next = numbers; next < numbers + count; next += kSize) {
#pragma GCC unroll 1  // Left as a loop, it is vectorised.
        for (int i = 0; i < kSize; ++i) next[i] = ExpOfNonPositive(next[i]);
      }
    });
  });
}

template <typename Pass>
class Bundle {
 public:
  using T = typename Pass::Value;
  using S = Sum<T>;

  Bundle(const Device& device, const Pass& pass)
      : pass_(pass), heads_(pass.heads), vector_bytes_(device.vector_bytes()) {
    for (auto* numbers :
         {&matches_, &biases_, &by_shares_, &weights_, &first_factors_, &second_factors_}) {
      numbers->resize(kBundleEntries * heads_ + kRegisterPadding);
    }
    dropouts_.resize(kBundleEntries * heads_, 1);
    largest_.resize(heads_);
  }

  // Moves on to other entries, which must be at most kBundleEntries.
  void Select(Walk::Place place, EntryRange entries) {
    place_ = place;
    first_entry_ = entries.begin;
    count_ = entries.size();
    if (count_ == 0) return;
    const int64_t last = pass_.walk.nnz() - 1;
    for (int i = 0; i < count_ + kExtraRows; ++i) {
      other_cells_[i] =
          (place.first_other + pass_.walk.Column(std::min(first_entry_ + i, last))) * heads_;
    }
    for (int i = kExtraRows; i < count_ + kExtraRows; ++i) PrefetchNumbers(other_cells_[i]);
  }

  const T* OwnRow(Cells<const T> array) const { return array[place_.own * heads_]; }

  // The result lasts until the next call.
  RowList<T> OtherRows(Cells<const T> array) {
    for (int i = 0; i < count_ + kExtraRows; ++i) other_rows_[i] = array[other_cells_[i]];
    return {other_rows_, other_rows_ + kRowsAhead, count_};
  }

  // These arrays are [count, heads]. The caller writes the dot products that the pass has into the
  // first two, and calls Weigh, which writes the other two.
  S* matches() { return matches_.data(); }
  S* by_shares() { return by_shares_.data(); }
  const S* first_factors() const { return first_factors_.data(); }
  const S* second_factors() const { return second_factors_.data(); }

  // Finds the factors. It also overwrites the totals of `sums`, and any sum of an array of ones.
  void Weigh(RowSums<S>& sums) {
    if (pass_.bias.elements) ReadBiases();
    if (pass_.dropout.is_on()) DrawDropouts();
    ForEachHeadGroup([&](auto lanes, int64_t head) { FindExponents<lanes>(head); });
    Exponentiate(vector_bytes_, weights_.data(), count_ * heads_);
    ForEachHeadGroup([&](auto lanes, int64_t head) { FindFactors<lanes>(head, sums); });
    if constexpr (Pass::kIsByColumn) {
      if (pass_.by_bias) WriteByBias();
    }
  }

 private:
  // How far ahead rows are prefetched. With less, a row would not arrive in time. With more, it
  // could be evicted before its use.
  static constexpr int kRowsAhead = 8;
  // The lists of rows go on into the next entries, whichever row of the pattern those are in. They
  // fill the last tile of the dot products, and are prefetched.
  static constexpr int kExtraRows = kTileCells + kRowsAhead;

  // Starts to load what FindExponents and FindFactors read of another row, for up to 16 heads.
  // Inlining is forced, or GCC drops the call as having no effect.
  [[gnu::always_inline]] void PrefetchNumbers(int64_t cell) const {
    if constexpr (!Pass::Score::kIsDot) __builtin_prefetch(pass_.matched().other[cell]);
    if constexpr (Pass::kIsByColumn) {
      const S* numbers = &pass_.statistics[cell].largest;
      for (int kind = 0; kind < 3; ++kind) __builtin_prefetch(numbers + kind * heads_);
    }
  }

  // Calls visit(Int<kLanes>, head) on groups of kLanes heads, which is one vector of them. The last
  // group moves back to overlap the one before it. AVX-512 is left out, since few calls have the
  // heads to fill it.
  template <typename Visit>
  void ForEachHeadGroup(Visit visit) const {
    const auto visit_groups = [&](auto bytes) {
      Vectorized(bytes, [&] {
        constexpr int kLanes = decltype(bytes)::value / sizeof(S);
        for (int64_t head = 0; head < heads_; head += kLanes) {
          visit(Int<kLanes>{}, std::min(head, heads_ - kLanes));
        }
      });
    };
    const int64_t bytes = std::min<int64_t>(vector_bytes_, heads_ * sizeof(S));
    if (bytes >= 32) return visit_groups(Int<32>{});
    if (bytes >= 16) return visit_groups(Int<16>{});
    visit_groups(Int<sizeof(S)>{});
  }

  // Calls visit(i, lane, at) on each entry and each head of a group. `at` indexes their numbers.
  template <int kLanes, typename Visit>
  void ForEachLane(int64_t first_head, Visit visit) const {
    for (int64_t i = 0, at = first_head; i < count_; ++i, at += heads_) {
#pragma GCC ivdep
#pragma GCC unroll 1  // Left as a loop, it is vectorised.
      for (int lane = 0; lane < kLanes; ++lane) visit(i, lane, at + lane);
    }
  }

  // Calls visit(i, head, at) on each entry and each head, one at a time.
  template <typename Visit>
  void ForEachShare(Visit visit) const {
    for (int64_t i = 0, at = 0; i < count_; ++i) {
      for (int64_t head = 0; head < heads_; ++head) visit(i, head, at++);
    }
  }

  RowStatistics<S> StatisticsAt(int64_t i, int64_t head) const {
    return StatisticsOfRow(pass_.statistics + other_cells_[i], heads_)[head];
  }

  EntryTerms<S> TermsAt(int64_t at) const {
    return {matches_[at], biases_[at], dropouts_[at], by_shares_[at], weights_[at]};
  }

  void ReadBiases() {
    ForEachShare([&](int64_t i, int64_t head, int64_t at) {
      biases_[at] = pass_.BiasOf(pass_.walk.PositionInMask(first_entry_ + i), head);
    });
  }

  void DrawDropouts() {
    const uint64_t start = pass_.dropout.Start();
    ForEachShare([&](int64_t i, int64_t head, int64_t at) {
      dropouts_[at] = pass_.dropout.Factor(start, pass_.ShareIndex(place_, first_entry_ + i, head));
      if (Pass::kIsGradient) by_shares_[at] *= dropouts_[at];
    });
  }

  // Leaves in weights_ each score minus the largest.
  template <int kLanes>
  void FindExponents(int64_t head) {
    const auto score = pass_.score;
    const T* own = OwnRow(pass_.matched().own) + head;
    const T* other = pass_.matched().other.elements + head;
    const auto score_at = [&](int64_t i, int lane, int64_t at) {
      if (!Pass::Score::kIsDot) matches_[at] = S(own[lane]) + S(other[other_cells_[i] + lane]);
      return score(matches_[at], biases_[at]);
    };
    if constexpr (Pass::kIsByColumn) {
      ForEachLane<kLanes>(head, [&](int64_t i, int lane, int64_t at) {
        weights_[at] = score_at(i, lane, at) - StatisticsAt(i, head + lane).largest;
      });
    } else {
      S largest[kLanes];
      std::fill_n(largest, kLanes, kLowestScore<S>);
      ForEachLane<kLanes>(head, [&](int64_t i, int lane, int64_t at) {
        const S score = weights_[at] = score_at(i, lane, at), so_far = largest[lane];
        largest[lane] = score > so_far ? score : so_far;
      });
      ForEachLane<kLanes>(head,
                          [&](int64_t, int lane, int64_t at) { weights_[at] -= largest[lane]; });
      std::copy_n(largest, kLanes, &largest_[head]);
    }
  }

  template <int kLanes>
  void FindFactors(int64_t head, RowSums<S>& sums) {
    S weight[kLanes] = {}, by_share[kLanes] = {}, first[kLanes] = {}, second[kLanes] = {};
    ForEachLane<kLanes>(head, [&](int64_t i, int lane, int64_t at) {
      const EntryTerms<S> terms = TermsAt(at);
      Factors<S> factors;
      if constexpr (Pass::kIsByColumn) {
        factors = pass_.Weigh(terms, StatisticsAt(i, head + lane));
      } else {
        factors = pass_.Weigh(terms);
        weight[lane] += terms.weight;
        if (Pass::kIsGradient) by_share[lane] += terms.weight * terms.by_share;
      }
      Pass::kFirstIsOnes ? first[lane] += factors.first : first_factors_[at] = factors.first;
      if (!Pass::kIsGradient) return;
      Pass::kSecondIsOnes ? second[lane] += factors.second : second_factors_[at] = factors.second;
    });
    if (Pass::kFirstIsOnes) std::copy_n(first, kLanes, &sums.first[head]);
    if (Pass::kSecondIsOnes) std::copy_n(second, kLanes, &sums.second[head]);
    for (int lane = 0; !Pass::kIsByColumn && lane < kLanes; ++lane) {
      sums.totals[head + lane] = {largest_[head + lane], weight[lane], by_share[lane]};
    }
  }

  void WriteByBias() const {
    ForEachShare([&](int64_t i, int64_t head, int64_t at) {
      pass_.by_bias[pass_.ShareIndex(place_, first_entry_ + i, head)] =
          pass_.ByBias(TermsAt(at), StatisticsAt(i, head));
    });
  }

  const Pass pass_;
  const int64_t heads_;
  const int vector_bytes_;

  Walk::Place place_{};
  int64_t first_entry_ = 0;
  int count_ = 0;
  int64_t other_cells_[kBundleEntries + kExtraRows] = {};  // The first cell of each other row.
  const T* other_rows_[kBundleEntries + kExtraRows] = {};  // The result of OtherRows.
  // These are [count_, heads_]. Biases stay 0 and dropouts stay 1 if the call has none.
  std::vector<S> matches_, biases_, dropouts_, by_shares_, weights_;
  std::vector<S> first_factors_, second_factors_;
  std::vector<S> largest_;  // [heads_]
};

}  // namespace tf_csr_ops::cpu
