// The first step of the sorting and rank accumulators, which writes out all the terms of some rows
// as plain arrays. Their later loops then need not know where one scaled row ends.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/device/cpu/avx2.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/scaled_rows.h"

namespace tf_csr_ops::cpu {

// Makes eight terms from consecutive values of B.
template <typename Semiring, typename S>
TF_CSR_AVX2 void ScaleLanes(S scale, const S* __restrict from, S* __restrict to) {
#pragma GCC unroll 1  // Left as a loop, it is vectorised.
  for (int i = 0; i < avx2::kLanes; ++i) to[i] = StartSum<Semiring>(scale, from[i]);
}

// Writes the column and the value of each term, and up to a vector past the last. Each value has
// been through StartSum, so it can serve as the start of a sum.
//
// A loop over each short scaled row would mostly mispredict its end. So eight entries are copied at
// a time, and the next scaled row overwrites the excess.
template <typename Semiring, typename S>
TF_CSR_AVX2 void Expand(const ScaledRows<S> b_rows, int32_t* cols, S* terms) {
  for (const ScaledRow<S> b_row : b_rows) {
    const int32_t* b_cols = b_rows.b_cols + b_row.begin;
    const S* b_values = b_rows.b_values + b_row.begin;
    if (__builtin_expect(b_row.begin + b_row.size <= b_rows.b_nnz - avx2::kLanes, true)) {
      int64_t done = 0;
      do {
        avx2::Store(cols + done, avx2::Load(b_cols + done));
        ScaleLanes<Semiring>(b_row.scale, b_values + done, terms + done);
      } while ((done += avx2::kLanes) < b_row.size);
    } else {  // A whole vector would reach past the end of B.
#pragma GCC unroll 1
      for (int32_t i = 0; i < b_row.size; ++i) {
        cols[i] = b_cols[i];
        terms[i] = StartSum<Semiring>(b_row.scale, b_values[i]);
      }
    }
    cols += b_row.size;
    terms += b_row.size;
  }
}

}  // namespace tf_csr_ops::cpu
