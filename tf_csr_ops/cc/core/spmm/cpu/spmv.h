// SpMV on the CPU: the SpMM whose dense matrices have one column, so that a row is one element.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/base/semiring.h"
#include "tf_csr_ops/cc/core/spmm/cpu/checked_links.h"
#include "tf_csr_ops/cc/core/spmm/cpu/gather_range.h"
#include "tf_csr_ops/cc/core/spmm/cpu/restore_nans.h"

namespace tf_csr_ops::cpu {

// The gathering kernel for a width of one, in the cases that segmented_spmv.h leaves. Even and odd
// entries have a sum each, so that one reduction need not wait for the one before it.
template <typename Semiring, typename T>
void GatherElements(const GatherRange<T> range) {
  using S = Sum<T>;
  const CheckedLinks links = range.links;
  TF_CSR_ASSERT(links.width == 1);
  const auto reduce_term = [&](int64_t entry, S& sum, S& checksum) {
    const S scale(range.values[entry]);
    const S term = Semiring::Combine(scale, S(range.c[links.Column(entry)]));
    Semiring::ReduceNumber(sum, term);
    checksum += term;
  };
  S even_checksum{}, odd_checksum{};
  T* r = range.r;
  for (int32_t row = range.begin; row < range.end; ++row) {
    auto [entry, end] = links.Row(row);
    const bool is_zero = kZeroesEmptyRows<Semiring> && entry == end;
    S even = is_zero ? S{} : Semiring::template Identity<S>(), odd = even;
    for (; entry + 1 < end; entry += 2) {
      reduce_term(entry, even, even_checksum);
      reduce_term(entry + 1, odd, odd_checksum);
    }
    if (entry < end) reduce_term(entry, even, even_checksum);
    Semiring::ReduceNumber(even, odd);
    *r++ = T(even);
  }
  even_checksum += odd_checksum;
  RestoreNans<Semiring>(range, even_checksum);
}

// Adds all terms to `to`, which is C if `into_c` and otherwise R; `from` is the other one. It
// runs on one thread, which for a vector takes less time than transposing S on all of them.
template <typename T>
void ScatterElements(const CheckedLinks links, const T* values, bool into_c, const T* from,
                     Sum<T>* to) {
  TF_CSR_ASSERT(links.width == 1);
  const auto for_each_link = [&](auto visit) {
    for (int32_t repeat = 0; repeat < links.repeats(); ++repeat) {
      links.ForEachMember(
          0, links.tall_rows, repeat, [&](int32_t begin, int32_t end, Links::Offsets offsets) {
            for (int32_t row = begin; row < end; ++row) {
              for (auto [entry, stop] = links.Row(row); entry < stop; ++entry) {
                visit(Sum<T>(values[entry]), offsets.r + row, offsets.c + links.Column(entry));
              }
            }
          });
    }
  };
  if (into_c) {
    for_each_link([=](Sum<T> value, int64_t r, int64_t c) { to[c] += value * Sum<T>(from[r]); });
  } else {
    for_each_link([=](Sum<T> value, int64_t r, int64_t c) { to[r] += value * Sum<T>(from[c]); });
  }
}

}  // namespace tf_csr_ops::cpu
