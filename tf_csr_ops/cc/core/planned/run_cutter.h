// Cuts the terms of one entry of A into runs, at the borders of the product's tiles.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/planned/planned.h"

namespace tf_csr_ops {

class RunCutter {
 public:
  // The matrices are canonical and have had their transposes. `a` has the product's batch axes.
  RunCutter(const Csr& a, const Csr& b, const Csr& product)
      : a_cols_(a.cols.get()),
        b_(b),
        product_(product),
        members_(product.shape, b.shape),
        is_b_single_(b.shape.members() == 1),
        rows_(product.shape.rows()),
        inner_(b.shape.rows()) {}

  // Calls visit(tile, entries of B) on each run, in order. None is empty.
  template <typename Visit>
  TF_CSR_HOST_DEVICE void ForEachRun(int32_t tall_row, int64_t entry_of_a, Visit visit) const {
    const EntryRange row = product_.Row(tall_row);
    if (row.size() == 0) return;
    const int32_t member = is_b_single_ ? 0 : members_(tall_row / rows_).b;
    EntryRange rest = b_.Row(member * inner_ + a_cols_[entry_of_a]);
    if (rest.size() > kPlacesInRun * row.size()) return ForEachKeptTerm(row, rest, visit);
    const int64_t last_tile = (row.end - 1) / kPlanTileSize;
    for (int64_t tile = row.begin / kPlanTileSize; rest.size() > 0; ++tile) {
      // The search skips tiles that get no term, of which a very long row has many.
      tile = PartitionPoint(tile, last_tile, [&](int64_t each) {
        return FirstColumnAfter(each) <= b_.cols[rest.begin];
      });
      const int64_t end = tile == last_tile
                              ? rest.end
                              : LowerBound(b_.cols, rest.begin, rest.end, FirstColumnAfter(tile));
      visit(tile, EntryRange{rest.begin, end});
      rest.begin = end;
    }
  }

 private:
  // A run takes as much memory as the places of this many terms.
  static constexpr int64_t kPlacesInRun = sizeof(Run) / sizeof(uint16_t);

  // For a mask's row that is much shorter than the row of B. Listing the dropped terms would cost
  // more than giving each kept one a run of its own.
  template <typename Visit>
  TF_CSR_HOST_DEVICE void ForEachKeptTerm(EntryRange row, EntryRange rest, Visit visit) const {
    for (int64_t entry = row.begin; entry < row.end; ++entry) {
      rest.begin = LowerBound(b_.cols, rest.begin, rest.end, product_.cols[entry]);
      if (rest.size() == 0) return;
      if (b_.cols[rest.begin] != product_.cols[entry]) continue;
      visit(entry / kPlanTileSize, EntryRange{rest.begin, rest.begin + 1});
    }
  }

  TF_CSR_HOST_DEVICE int32_t FirstColumnAfter(int64_t tile) const {
    return product_.cols[(tile + 1) * kPlanTileSize];
  }

  const int32_t* a_cols_;
  CsrView<void> b_, product_;
  Broadcast members_;
  bool is_b_single_;  // Spares the divisions.
  int32_t rows_, inner_;
};

}  // namespace tf_csr_ops
