// Loops between the entries of a sparse row, which may not be empty, and a row that is *spread*
// over an array by column.
//
// They take a *quad* of entries at a time. The last is filled up with copies of the last entry,
// which spares a loop over the remainder and its mispredicted end. The copies do no harm, since all
// of a quad is read before any of it is written.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "tf_csr_ops/cc/core/base/csr.h"
#include "tf_csr_ops/cc/core/base/semiring.h"

namespace tf_csr_ops::cpu::dense_index {

// Four sums with the arithmetic of a vector.
template <typename S>
struct FourSums {
  S operator[](int i) const { return sums[i]; }
  FourSums operator*(const FourSums& y) const {
    return {sums[0] * y[0], sums[1] * y[1], sums[2] * y[2], sums[3] * y[3]};
  }
  FourSums& operator+=(const FourSums& y) {
    for (int i = 0; i < 4; ++i) sums[i] += y[i];
    return *this;
  }

  S sums[4];
};

using FourFloats = float __attribute__((vector_size(16)));

template <typename S>
using Four = std::conditional_t<std::is_same_v<S, float>, FourFloats, FourSums<S>>;

struct Quad {
  template <typename T>
  Four<Sum<T>> Load(const T* values) const {
    using S = Sum<T>;
    return Four<S>{S(values[at[0]]), S(values[at[1]]), S(values[at[2]]), S(values[at[3]])};
  }

  template <typename S>
  void Store(const Four<S>& from, S* to) const {
    for (int i = 0; i < 4; ++i) to[at[i]] = from[i];
  }

  // From entries to their columns.
  Quad Through(const int32_t* cols) const {
    return {{cols[at[0]], cols[at[1]], cols[at[2]], cols[at[3]]}};
  }

  int64_t at[4];
};

// Calls visit(quad) on all but the last, and visit_last(quad, its distinct entries) on that.
template <typename Visit, typename VisitLast>
void ForEachQuad(EntryRange entries, Visit visit, VisitLast visit_last) {
  const int64_t last = entries.end - 1;
  int64_t e = entries.begin;
  for (; e + 4 <= last; e += 4) visit(Quad{{e, e + 1, e + 2, e + 3}});
  visit_last(Quad{{e, std::min(e + 1, last), std::min(e + 2, last), last}}, entries.end - e);
}

template <typename Visit>
void ForEachQuad(EntryRange entries, Visit visit) {
  ForEachQuad(entries, visit, [&](const Quad& quad, int64_t) { visit(quad); });
}

template <typename T>
void Write(const int32_t* cols, const T* values, EntryRange entries, Sum<T>* by_column) {
  ForEachQuad(entries,
              [=](const Quad& quad) { quad.Through(cols).Store(quad.Load(values), by_column); });
}

template <typename S>
void Read(const S* by_column, const int32_t* cols, EntryRange entries, S* values) {
  ForEachQuad(entries,
              [=](const Quad& quad) { quad.Store(quad.Through(cols).Load(by_column), values); });
}

template <typename S>
void Erase(const int32_t* cols, EntryRange entries, S* by_column) {
  constexpr int64_t kMinEntriesToFill = 16, kBytesPerStore = 32;
  const int64_t first = cols[entries.begin], span = cols[entries.end - 1] + 1 - first;
  if (entries.size() >= kMinEntriesToFill &&
      span * int64_t{sizeof(S)} <= kBytesPerStore * entries.size()) {
    std::fill_n(by_column + first, span, S{});
  } else {
    ForEachQuad(entries, [=](const Quad& quad) { quad.Through(cols).Store(Four<S>{}, by_column); });
  }
}

// Reduces Combine(scale, value) into the index's sum at the column of each of these entries.
template <typename Semiring, typename T, typename S>
void Scatter(S scale, const CsrView<T> m, EntryRange entries, S* by_column) {
  ForEachQuad(entries, [=](const Quad& quad) {
    const Quad cols = quad.Through(m.cols);
    Four<S> sums = cols.Load(by_column);
    if constexpr (kIsPlusTimes<Semiring>) {
      cols.Store(sums += Four<S>{scale, scale, scale, scale} * quad.Load(m.values), by_column);
    } else {
      // A semiring has only scalar arithmetic.
      for (int i = 0; i < 4; ++i) {
        S sum = sums[i];
        Semiring::Reduce(sum, Semiring::Combine(scale, S(m.values[quad.at[i]])));
        by_column[cols.at[i]] = sum;
      }
    }
  });
}

template <typename S>
void AddScaled(S scale, const Four<S>& spread, const Quad& entries, S* sums) {
  Four<S> updated = entries.Load(sums);
  entries.Store(updated += Four<S>{scale, scale, scale, scale} * spread, sums);
}

// Adds the scaled spread row to the entries' sums.
template <typename S>
void Gather(S scale, const S* by_column, const int32_t* cols, EntryRange entries, S* sums) {
  ForEachQuad(entries, [=](const Quad& quad) {
    AddScaled(scale, quad.Through(cols).Load(by_column), quad, sums);
  });
}

// The sum of terms(quad). Exact only if it is finite: the copies are cancelled by a factor of zero.
template <typename S, typename Terms>
S SumOverQuads(EntryRange entries, Terms terms) {
  static constexpr S kOne{1}, kWeights[8] = {kOne, kOne, kOne, kOne};
  Four<S> sums{};
  ForEachQuad(
      entries, [&](const Quad& quad) { sums += terms(quad); },
      [&](const Quad& quad, int64_t size) {
        sums += terms(quad) * Quad{{0, 1, 2, 3}}.Load(kWeights + 4 - size);
      });
  S even = sums[0], odd = sums[1];
  even += sums[2];
  odd += sums[3];
  return even += odd;
}

// These two are exact only if the result is finite.

template <typename T, typename S>
S Dot(const CsrView<T> m, EntryRange entries, const S* by_column) {
  return SumOverQuads<S>(entries, [=](const Quad& quad) {
    return quad.Through(m.cols).Load(by_column) * quad.Load(m.values);
  });
}

template <typename T, typename S>
S GatherAndDot(S scale, const S* by_column, const CsrView<T> m, EntryRange entries, S* sums) {
  return SumOverQuads<S>(entries, [=](const Quad& quad) {
    const Four<S> spread = quad.Through(m.cols).Load(by_column),
                  terms = spread * quad.Load(m.values);
    AddScaled(scale, spread, quad, sums);
    return terms;
  });
}

}  // namespace tf_csr_ops::cpu::dense_index
