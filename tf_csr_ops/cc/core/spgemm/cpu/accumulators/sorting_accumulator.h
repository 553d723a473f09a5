#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/device/cpu/avx2.h"
#include "tf_csr_ops/cc/core/device/cpu/scratch.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/accumulators/expansion.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/accumulators/term_sorter.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/chunk_buffer.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/scaled_rows.h"

namespace tf_csr_ops::cpu {

// For rows with so few products that the branches of any data structure would dominate. It lays the
// products of a run of rows side by side, sorts each row's, and adds up equal columns. Only the
// sort knows where a row ends, so the other loops are long and predictable. It needs AVX2.
template <typename S>
class SortingAccumulator {
 public:
  SortingAccumulator(const Allocator& allocator, int32_t width)
      : sorter_(allocator, width), cols_(allocator), products_(allocator) {}

  // Row r has the products [starts[r], starts[r + 1]) of `terms`. Writes the stage's size after
  // each row to `row_ends`.
  TF_CSR_AVX2 [[gnu::noinline]] void Form(const Terms<S>& terms, const int32_t* starts, int rows,
                                          Stage<S>& stage, int64_t* row_ends) {
    int32_t* cols = cols_.Reserve(terms.products + kMaxSortedProducts);
    S* products = products_.Reserve(terms.products + avx2::kLanes);
    Expand(terms, cols, products);

    const auto [entry_cols, sums] = stage.Reserve(terms.products);
    const ProductOrder order = sorter_.Sort(cols, starts, rows, entry_cols, stage.size(), row_ends);
    Gather(products, order.first_products, order.entries, sums);
    for (int32_t i = 0; i < order.repeats; ++i) {
      sums[order.repeat_entries[i]] += products[order.repeat_products[i]];
    }
    stage.Append(order.entries);
  }

  void Form(const Terms<S>& row, Stage<S>& stage) {
    const int32_t starts[] = {0, static_cast<int32_t>(row.products)};
    int64_t row_end;
    Form(row, starts, 1, stage, &row_end);
  }

 private:
  TF_CSR_AVX2 static void Gather(const S* __restrict from, const uint32_t* __restrict places,
                                 int32_t count, S* __restrict to) {
#pragma GCC unroll 4
    for (int32_t i = 0; i < count; ++i) to[i] = from[places[i]];
  }

  ProductSorter sorter_;
  Scratch<int32_t> cols_;
  Scratch<S> products_;
};

}  // namespace tf_csr_ops::cpu
