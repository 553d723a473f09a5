// Rows with so few products that the branches of any data structure would dominate. Every column is
// compared with every other, in vector registers.
#pragma once

#include <cstdint>
#include <utility>

#include "tf_csr_ops/cc/core/cpu/expanded_row.h"
#include "tf_csr_ops/cc/core/product.h"

namespace tf_csr_ops::cpu {

inline constexpr int kMaxShortRow = 64;

// Sets each rank to the number of lower columns. Equal columns get equal ranks, so the returned set
// of ranks has one bit per distinct column. `cols` is padded as in an ExpandedRow.
uint64_t RankColumns(const int32_t* cols, int size, int32_t (&ranks)[kMaxShortRow]);

template <typename S>
int32_t CountShortRow(const ExpandedRow<S>& row) {
  int32_t ranks[kMaxShortRow];
  return __builtin_popcountll(RankColumns(row.cols(), row.size(), ranks));
}

template <typename T>
class ShortRowAccumulator {
 public:
  [[gnu::noinline]] void Fill(const ExpandedRow<Sum<T>>& row, const RowOutput<T> out) {
    const int size = row.size();
    const int32_t* cols = row.cols();
    const Sum<T>* products = row.products();
    int32_t ranks[kMaxShortRow];
    const uint64_t used = RankColumns(cols, size, ranks);
    if (out.size == size) {
      for (int i = 0; i < size; ++i) {
        out.cols[ranks[i]] = cols[i];
        out.values[ranks[i]] = T(products[i]);
      }
      return;
    }
    for (int i = 0; i < size; ++i) {
      const int place = __builtin_popcountll(used << (63 - ranks[i])) - 1;
      out.cols[place] = cols[i];
      sums_[place] += products[i];
    }
    for (int i = 0; i < out.size; ++i) out.values[i] = T(std::exchange(sums_[i], {}));
  }

 private:
  Sum<T> sums_[kMaxShortRow] = {};  // All zero between rows.
};

}  // namespace tf_csr_ops::cpu
