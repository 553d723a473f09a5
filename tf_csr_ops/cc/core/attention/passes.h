// Attention and its gradients as three *passes* of one form, so that a device needs one kernel.
//
// A *cell* is one head of one row of a dense array. A pass takes each row of a pattern as its *own*
// row, and each entry of that leads to an *other* row. For each head, an entry gets the weight
//
//   w = exp(score - the largest score in its row of the mask)
//
// and from that the pass makes two factors. They scale the other cell of two arrays, the *first*
// and the *second*, and the pass sums both over the row. With g as the gradient by the output, let
//
//   by_share = dropout * (g[i] . value[j])     the gradient by the entry's share
//   mean     = the sum over row i of share * by_share
//   by_score = share * (by_share - mean)       the gradient by the entry's score
//
//   pass      own rows    first sum                     second sum
//   Forward   the mask's  w * dropout * value[j]
//   ByRow     the mask's  w * by_share * key[j]         w * key[j]
//   ByColumn  its columns share * dropout * g[i]        by_score * query[i]
//
// Keys and queries are also scaled by the score's derivative. An additive score has ones in their
// place. ByRow needs two sums because it learns the mean only at the end of the row.
//
// The first two passes do not know the largest score ahead either. They use the largest so far, and
// rescale what they have summed when it grows, which is known as an online softmax. ByRow leaves
// what it has found for ByColumn.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/attention/attention.h"
#include "tf_csr_ops/cc/core/attention/dropout.h"
#include "tf_csr_ops/cc/core/attention/exp.h"
#include "tf_csr_ops/cc/core/attention/pieces.h"

namespace tf_csr_ops {

// A dense array, as one cell after another.
template <typename T>
struct Cells {
  TF_CSR_HOST_DEVICE T* operator[](int64_t cell) const { return elements + cell * size; }

  T* elements;
  int32_t size;  // The elements in a cell.
};

// The scalar sums of an online softmax, for one cell and some of its row's entries.
template <typename S>
struct Totals {
  // What the sums of two sets of entries must be multiplied by, before they are added.
  struct Scales {
    S own, other;
  };

  TF_CSR_HOST_DEVICE Scales Merge(const Totals& other) {
    const bool grows = other.largest > largest;
    const S scale = ExpOfNonPositive(grows ? largest - other.largest : other.largest - largest);
    const Scales scales{grows ? scale : 1, grows ? 1 : scale};
    largest = grows ? other.largest : largest;
    weight = scales.own * weight + scales.other * other.weight;
    by_share = scales.own * by_share + scales.other * other.by_share;
    return scales;
  }

  S largest = kLowestScore<S>;  // The score to which the weights are relative.
  S weight = 0;                 // The sum of w.
  S by_share = 0;               // The sum of w * by_share.
};

// What ByRow has found out about a cell. The largest score and the total are not joined into one
// log-sum-exp, which would lose the total beside a score such as -1e9.
template <typename S>
struct alignas(16) RowStatistics {
  S largest, inverse_total, mean;
};

// What a kernel works out for one entry and head.
template <typename S>
struct EntryTerms {
  S match, bias;  // The arguments of the score.
  S dropout;      // The factor on the share.
  S by_share;
  S weight;
};

// The factors on the first and the second array or sum.
template <typename S>
struct Factors {
  S first, second;
};

// What all passes read.
template <typename T, typename ScoreType>
struct PassInputs {
  using Value = T;
  using Score = ScoreType;
  using S = Sum<T>;

  PassInputs(const Walk& walk, const AttentionOperands& operands, Score score, const void* grad)
      : walk(walk),
        heads(operands.heads),
        score(score),
        dropout(operands.dropout),
        query{static_cast<const T*>(operands.query), operands.depth},
        key{static_cast<const T*>(operands.key), operands.depth},
        value{static_cast<const T*>(operands.value), operands.width},
        grad{static_cast<const T*>(grad), operands.width},
        bias{static_cast<const T*>(operands.bias), operands.bias_heads} {}

  TF_CSR_HOST_DEVICE S BiasOf(int64_t position_in_mask, int32_t head) const {
    return S(bias[position_in_mask][bias.size > 1 ? head : 0]);
  }

  TF_CSR_HOST_DEVICE int32_t widest_cell() const {
    return query.size > value.size ? query.size : value.size;
  }

  // An entry's index among [repeats, nnz, heads].
  TF_CSR_HOST_DEVICE int64_t ShareIndex(Walk::Place place, int64_t entry, int32_t head) const {
    return (place.first_share + walk.PositionInMask(entry)) * heads + head;
  }

  Walk walk;
  int32_t heads;
  Score score;
  Dropout<S> dropout;
  Cells<const T> query, key, value, grad;
  Cells<const T>
      bias;  // Here a cell is an entry of the mask. The elements are null if there is none.
};

// Two arrays, of which a pass reads one at its own cell and one at the other.
template <typename T>
struct CellPair {
  Cells<const T> own, other;
};

// Each pass has the members of this one.
template <typename T, typename Score>
struct Forward : PassInputs<T, Score> {
  using S = Sum<T>;
  // A gradient needs by_share, and has a second sum.
  static constexpr bool kIsGradient = false;
  // By column, the weights are relative to a known largest score, and each sum is a result.
  static constexpr bool kIsByColumn = false;
  // Whether ones stand in for an array, whose cells then have one element.
  static constexpr bool kFirstIsOnes = false, kSecondIsOnes = false;

  // The operands of the match.
  TF_CSR_HOST_DEVICE CellPair<T> matched() const { return {this->query, this->key}; }
  // The operands of the dot product in by_share. This pass has only the other one.
  TF_CSR_HOST_DEVICE CellPair<T> compared() const { return {this->grad, this->value}; }
  TF_CSR_HOST_DEVICE Cells<const T> first() const { return this->value; }
  TF_CSR_HOST_DEVICE Cells<const T> second() const { return {nullptr, 0}; }

  TF_CSR_HOST_DEVICE Factors<S> Weigh(const EntryTerms<S>& entry) const {
    return {entry.weight * entry.dropout, 0};
  }

  // The factors by which a cell's two sums add up to its result.
  TF_CSR_HOST_DEVICE Factors<S> Finish(const Totals<S>& totals) const {
    return {InverseTotal(totals.weight), 0};
  }

  Cells<T> result;
};

template <typename T, typename Score>
struct ByRow : PassInputs<T, Score> {
  using S = Sum<T>;
  static constexpr bool kIsGradient = true, kIsByColumn = false;
  static constexpr bool kFirstIsOnes = !Score::kIsDot, kSecondIsOnes = !Score::kIsDot;

  TF_CSR_HOST_DEVICE CellPair<T> matched() const { return {this->query, this->key}; }
  TF_CSR_HOST_DEVICE CellPair<T> compared() const { return {this->grad, this->value}; }
  TF_CSR_HOST_DEVICE Cells<const T> first() const { return this->key; }
  TF_CSR_HOST_DEVICE Cells<const T> second() const { return this->key; }

  TF_CSR_HOST_DEVICE Factors<S> Weigh(const EntryTerms<S>& entry) const {
    const S scaled = entry.weight * this->score.ByMatch(entry.match, entry.bias);
    return {scaled * entry.by_share, scaled};
  }

  TF_CSR_HOST_DEVICE static RowStatistics<S> StatisticsOf(const Totals<S>& totals) {
    const S inverse = InverseTotal(totals.weight);
    return {totals.largest, inverse, totals.by_share * inverse};
  }

  TF_CSR_HOST_DEVICE Factors<S> Finish(const Totals<S>& totals) const {
    const RowStatistics<S> row = StatisticsOf(totals);
    return {row.inverse_total, -row.mean * row.inverse_total};
  }

  Cells<T> result;  // The gradient by the query.
  RowStatistics<S>* statistics;
};

template <typename T, typename Score>
struct ByColumn : PassInputs<T, Score> {
  using S = Sum<T>;
  static constexpr bool kIsGradient = true, kIsByColumn = true;
  static constexpr bool kFirstIsOnes = false, kSecondIsOnes = !Score::kIsDot;

  TF_CSR_HOST_DEVICE CellPair<T> matched() const { return {this->key, this->query}; }
  TF_CSR_HOST_DEVICE CellPair<T> compared() const { return {this->value, this->grad}; }
  TF_CSR_HOST_DEVICE Cells<const T> first() const { return this->grad; }
  TF_CSR_HOST_DEVICE Cells<const T> second() const { return this->query; }

  TF_CSR_HOST_DEVICE static S ByScore(const EntryTerms<S>& entry, const RowStatistics<S>& row) {
    return entry.weight * row.inverse_total * (entry.by_share - row.mean);
  }

  TF_CSR_HOST_DEVICE Factors<S> Weigh(const EntryTerms<S>& entry,
                                      const RowStatistics<S>& row) const {
    return {entry.weight * row.inverse_total * entry.dropout,
            ByScore(entry, row) * this->score.ByMatch(entry.match, entry.bias)};
  }

  TF_CSR_HOST_DEVICE T ByBias(const EntryTerms<S>& entry, const RowStatistics<S>& row) const {
    return T(ByScore(entry, row) * this->score.ByBias(entry.match, entry.bias));
  }

  Cells<T> result, second_result;  // The gradients by the value and by the key.
  T* by_bias;                      // It is indexed by ShareIndex, and may be null.
  const RowStatistics<S>* statistics;
};

}  // namespace tf_csr_ops
