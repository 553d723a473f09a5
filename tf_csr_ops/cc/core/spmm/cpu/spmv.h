// SpMM with dense matrices of one column.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/semiring.h"
#include "tf_csr_ops/cc/core/spmm/cpu/checked_links.h"

namespace tf_csr_ops::cpu {

// The tall rows [begin, end) of one member of S, with its C and the first of their rows of R.
template <typename T>
struct GatherRun {
  const CheckedLinks& links;
  const T* values;
  int32_t begin, end;
  const T* c;
  T* r;
};

// Scalar, since neither hardware gathers nor products formed in blocks measure faster. Two sums
// halve the wait for each addition.
template <typename Semiring, typename T>
void GatherElements(const GatherRun<T> run) {
  using S = Sum<T>;
  const CheckedLinks links = run.links;
  const auto term = [&](int64_t entry) {
    const S scale(run.values[entry]);
    return Semiring::Combine(scale, S(run.c[links.Column(entry)]));
  };
  T* r = run.r;
  for (int32_t row = run.begin; row < run.end; ++row) {
    auto [entry, end] = links.Row(row);
    S even = Semiring::template Identity<S>(), odd = even;
    for (; entry + 1 < end; entry += 2) {
      Semiring::Reduce(even, term(entry));
      Semiring::Reduce(odd, term(entry + 1));
    }
    if (entry < end) Semiring::Reduce(even, term(entry));
    Semiring::Reduce(even, odd);
    *r++ = T(even);
  }
}

// Adds to `to`, which is C if `into_c` and else R. One thread does that sooner than all transpose.
template <typename Semiring, typename T>
void ScatterElements(const CheckedLinks links, const T* values, bool into_c, const T* from,
                     Sum<T>* to) {
  const auto add_all = [&](auto add) {
    for (int32_t repeat = 0; repeat < links.repeats(); ++repeat) {
      links.ForEachRun(
          0, links.tall_rows, repeat, [&](int32_t begin, int32_t end, Links::Offsets offsets) {
            for (int32_t row = begin; row < end; ++row) {
              for (auto [entry, stop] = links.Row(row); entry < stop; ++entry) {
                add(Sum<T>(values[entry]), offsets.r + row, offsets.c + links.Column(entry));
              }
            }
          });
    }
  };
  if (into_c) {
    add_all([=](Sum<T> value, int64_t r, int64_t c) {
      Semiring::Reduce(to[c], Semiring::Combine(value, Sum<T>(from[r])));
    });
  } else {
    add_all([=](Sum<T> value, int64_t r, int64_t c) {
      Semiring::Reduce(to[r], Semiring::Combine(value, Sum<T>(from[c])));
    });
  }
}

}  // namespace tf_csr_ops::cpu
