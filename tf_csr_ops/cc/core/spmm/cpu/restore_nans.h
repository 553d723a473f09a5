// How the gathering kernels keep NaNs in a maximum or a minimum, at little cost where none occurs.
//
// The processor's own maximum is one instruction, but it drops a NaN term, and keeping that takes
// two more. So the kernels reduce with Semiring::ReduceNumber, which may drop NaNs, and also add up
// all their terms into a *checksum*. That is NaN if any term was, and only then are the rows walked
// again. Infinities of both signs cause that second walk too, which then changes nothing.
#pragma once

#include <cmath>
#include <cstdint>

#include "tf_csr_ops/cc/core/base/semiring.h"
#include "tf_csr_ops/cc/core/spmm/cpu/gather_range.h"

namespace tf_csr_ops::cpu {

// Writes each term that is NaN into its element of R. It is not inlined, so that all the kernels of
// a semiring share one copy.
template <typename Semiring, typename T>
[[gnu::noinline]] void WriteNanTerms(const GatherRange<T> range) {
  const CheckedLinks links = range.links;
  T* r = range.r;
  for (int32_t row = range.begin; row < range.end; ++row, r += links.width) {
    for (auto [entry, end] = links.Row(row); entry < end; ++entry) {
      const T scale = range.values[entry];
      const T* linked = range.c + links.Column(entry) * links.width;
      for (int32_t i = 0; i < links.width; ++i) {
        const T term = Semiring::Combine(scale, linked[i]);
        r[i] = std::isnan(term) ? term : r[i];
      }
    }
  }
}

// A kernel calls this once it has written its range. An ordinary sum drops no NaN, so there the
// checksum is never read, and the compiler leaves out its additions.
template <typename Semiring, typename T>
void RestoreNans(const GatherRange<T>& range, Sum<T> checksum) {
  if constexpr (!kIsPlusTimes<Semiring>) {
    if (std::isnan(checksum)) WriteNanTerms<Semiring>(range);
  }
}

}  // namespace tf_csr_ops::cpu
