// One thread's merge of the few scaled rows that make a row of C = A B.
//
// The rows of B are sorted. The thread keeps the *head* of each scaled row in a register: the
// column of its first term that has not been used. The least head is the next column of C. The
// scaled rows that have it give their terms to that entry, and move on. For rows of B with the
// columns 0 5 8 and 2 5:
//
//   step   heads       entry
//   1      0    2      0
//   2      5    2      2
//   3      5    5      5, of two terms
//   4      8    end    8
#pragma once

#include <climits>
#include <cstdint>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/spgemm/product.h"

namespace tf_csr_ops::cuda {

// A merge of up to kWays scaled rows, or of none. A must have entries, and B fewer than 2^32.
template <int kWays>
class RowMerge {
 public:
  // The head of a scaled row that is used up. It is above every column.
  static constexpr int32_t kEnd = INT_MAX;

  __device__ RowMerge(const ProductPattern& pattern, const RowFactors& row)
      : cols_(pattern.b_cols) {
    const int ways = row.a.size();
    TF_CSR_ASSERT(ways <= kWays && pattern.b_nnz <= UINT32_MAX);
#pragma unroll
    for (int i = 0; i < kWays; ++i) {
      // A way that is not needed reads the first entry of A, so that no load needs a branch.
      const EntryRange b = pattern.BRow(row, i < ways ? row.a.begin + i : 0);
      entries_[i] = b.begin;
      ends_[i] = i < ways ? b.end : b.begin;
    }
#pragma unroll
    for (int i = 0; i < kWays; ++i) heads_[i] = entries_[i] < ends_[i] ? Column(i) : kEnd;
  }

  // The column of the next entry, or kEnd if there is none.
  __device__ int32_t Front() const {
    int32_t col = heads_[0];
#pragma unroll
    for (int i = 1; i < kWays; ++i) col = min(col, heads_[i]);
    return col;
  }

  // Whether a scaled row has a term for the front. That must not be kEnd.
  __device__ bool HasTerm(int way, int32_t front) const { return heads_[way] == front; }
  // The entry of B that gives a scaled row's next term.
  __device__ uint32_t entry(int way) const { return entries_[way]; }

  // Moves past the terms of the front.
  __device__ void Pop(int32_t front) {
#pragma unroll
    for (int i = 0; i < kWays; ++i) {
      const bool has_term = HasTerm(i, front);
      entries_[i] += has_term;
      heads_[i] = has_term ? kEnd : heads_[i];
      if (has_term & (entries_[i] < ends_[i])) heads_[i] = Column(i);
    }
  }

 private:
  __device__ int32_t Column(int way) const { return __ldg(cols_ + entries_[way]); }

  const int32_t* cols_;
  uint32_t entries_[kWays], ends_[kWays];  // What is left of each row of B.
  int32_t heads_[kWays];
};

}  // namespace tf_csr_ops::cuda
