#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/device/cpu/avx2.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/scaled_rows.h"

namespace tf_csr_ops::cpu {

template <typename S>
TF_CSR_AVX2 void ScaleLanes(S scale, const S* __restrict from, S* __restrict to) {
#pragma GCC unroll 1  // Left as a loop, it is vectorised.
  for (int i = 0; i < avx2::kLanes; ++i) to[i] = StartSum(scale * from[i]);
}

// Lays the products side by side, and writes up to a vector past the last.
//
// A loop over each short term would mostly mispredict its end. So a fixed number of entries are
// copied at a time, and the next term overwrites the excess.
template <typename S>
TF_CSR_AVX2 void Expand(const Terms<S> terms, int32_t* cols, S* products) {
  for (const Term<S> term : terms) {
    const int32_t* b_cols = terms.b_cols + term.begin;
    const S* b_values = terms.b_values + term.begin;
    if (__builtin_expect(term.begin + term.size <= terms.b_nnz - avx2::kLanes, true)) {
      int64_t done = 0;
      do {
        avx2::Store(cols + done, avx2::Load(b_cols + done));
        ScaleLanes(term.scale, b_values + done, products + done);
      } while ((done += avx2::kLanes) < term.size);
    } else {
#pragma GCC unroll 1
      for (int32_t i = 0; i < term.size; ++i) {
        cols[i] = b_cols[i];
        products[i] = StartSum(term.scale * b_values[i]);
      }
    }
    cols += term.size;
    products += term.size;
  }
}

}  // namespace tf_csr_ops::cpu
