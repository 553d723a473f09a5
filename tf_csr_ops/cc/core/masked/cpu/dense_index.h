// A *dense index* holds one row of Z in an array, `by_column`, that has an element for each column
// of the row's span. A *gap* is an element whose column the row does not store. The loops here move
// values and terms between such an array and a sparse row, which must have entries.
//
// Each loop takes a *quad* of four entries at a time. The last quad is filled up with copies of the
// last entry, which spares a loop over the remainder and its mispredicted end. A copy only stores
// the same result again, because all of a quad is read before any of it is written.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "tf_csr_ops/cc/core/base/csr.h"
#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/base/semiring.h"

namespace tf_csr_ops::cpu::dense_index {

// Four sums with the operators of a vector, for the types that do not use a vector register.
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

// Four positions in an array.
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

  // The columns of these four entries, which are their positions in a dense index.
  Quad Columns(const int32_t* cols) const {
    return {{cols[at[0]], cols[at[1]], cols[at[2]], cols[at[3]]}};
  }

  int64_t at[4];
};

// Calls visit(quad) on each quad but the last, and then visit_last(quad, size), where `size` is the
// number of its entries that are not copies.
template <typename Visit, typename VisitLast>
void ForEachQuad(EntryRange entries, Visit visit, VisitLast visit_last) {
  TF_CSR_ASSERT(entries.size() > 0);
  const int64_t last = entries.end - 1;
  int64_t e = entries.begin;
  for (; e + 4 <= last; e += 4) visit(Quad{{e, e + 1, e + 2, e + 3}});
  visit_last(Quad{{e, std::min(e + 1, last), std::min(e + 2, last), last}}, entries.end - e);
}

template <typename Visit>
void ForEachQuad(EntryRange entries, Visit visit) {
  ForEachQuad(entries, visit, [&](const Quad& quad, int64_t) { visit(quad); });
}

// Copies the values of a row into the index.
template <typename T>
void Write(const int32_t* cols, const T* values, EntryRange entries, Sum<T>* by_column) {
  ForEachQuad(entries,
              [=](const Quad& quad) { quad.Columns(cols).Store(quad.Load(values), by_column); });
}

// Copies the values of a row out of the index.
template <typename S>
void Read(const S* by_column, const int32_t* cols, EntryRange entries, S* values) {
  ForEachQuad(entries,
              [=](const Quad& quad) { quad.Store(quad.Columns(cols).Load(by_column), values); });
}

// Sets the index back to zero at the columns of a row, and perhaps in the gaps between them.
template <typename S>
void Erase(const int32_t* cols, EntryRange entries, S* by_column) {
  // A row with at least this many entries, and at most this many bytes of the index for each, is
  // erased by one fill of its span. Looser limits would pay for a call of memset on a short row, or
  // for clearing wide gaps. Tighter ones would store one by one what a fill does a vector at a
  // time.
  constexpr int64_t kMinEntriesToFill = 16, kMaxBytesPerEntry = 32;
  const int64_t first = cols[entries.begin], span = cols[entries.end - 1] + 1 - first;
  if (entries.size() >= kMinEntriesToFill &&
      span * int64_t{sizeof(S)} <= kMaxBytesPerEntry * entries.size()) {
    std::fill_n(by_column + first, span, S{});
  } else {
    ForEachQuad(entries, [=](const Quad& quad) { quad.Columns(cols).Store(Four<S>{}, by_column); });
  }
}

// Reduces Combine(scale, value) into the index's sum at the column of each of these entries.
template <typename Semiring, typename T, typename S>
void Scatter(S scale, const CsrView<T> m, EntryRange entries, S* by_column) {
  ForEachQuad(entries, [=](const Quad& quad) {
    const Quad cols = quad.Columns(m.cols);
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

// The functions from here on gather from the index. They are for ordinary arithmetic only, because
// they rely on a zero in each gap to give a term of zero. Even there, a gap that meets an infinity
// or a NaN gives NaN, so the caller must check what each comment says.

template <typename S>
void AddScaled(S scale, const Four<S>& gathered, const Quad& entries, S* sums) {
  Four<S> updated = entries.Load(sums);
  entries.Store(updated += Four<S>{scale, scale, scale, scale} * gathered, sums);
}

// Adds to each entry's sum the index's value at its column, times `scale`, which must be finite.
template <typename S>
void Gather(S scale, const S* by_column, const int32_t* cols, EntryRange entries, S* sums) {
  ForEachQuad(entries, [=](const Quad& quad) {
    AddScaled(scale, quad.Columns(cols).Load(by_column), quad, sums);
  });
}

// Adds up terms(quad) over all quads. The terms of the copies are cancelled by a factor of zero, so
// the result is right only if it is finite.
template <typename S, typename Terms>
S SumOverQuads(EntryRange entries, Terms terms) {
  // Four ones and four zeros. The four from 4 - size on are `size` ones, and then zeros.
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

// The dot product of these entries with the index. It is right only if it is finite.
template <typename T, typename S>
S Dot(const CsrView<T> m, EntryRange entries, const S* by_column) {
  return SumOverQuads<S>(entries, [=](const Quad& quad) {
    return quad.Columns(m.cols).Load(by_column) * quad.Load(m.values);
  });
}

// Gather and Dot in one loop, under the conditions of both.
template <typename T, typename S>
S GatherAndDot(S scale, const S* by_column, const CsrView<T> m, EntryRange entries, S* sums) {
  return SumOverQuads<S>(entries, [=](const Quad& quad) {
    const Four<S> gathered = quad.Columns(m.cols).Load(by_column),
                  terms = gathered * quad.Load(m.values);
    AddScaled(scale, gathered, quad, sums);
    return terms;
  });
}

}  // namespace tf_csr_ops::cpu::dense_index
