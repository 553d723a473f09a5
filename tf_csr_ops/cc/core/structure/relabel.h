// Renumbering the columns of a very wide matrix to those in use, so that it can be transposed.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/csr.h"
#include "tf_csr_ops/cc/core/device/tabulate.h"
#include "tf_csr_ops/cc/core/format/canonicalize.h"
#include "tf_csr_ops/cc/core/structure/add.h"

namespace tf_csr_ops {

// A matrix with a row for each group of `m`, which holds the columns that the group uses. It is
// a pattern, whose dtype means nothing.
template <typename Device>
Csr ColumnsInUse(const Device& device, const Csr& m, RowGroups groups) {
  const auto row_pointers =
      Tabulate<int64_t>(device, groups.count() + 1,
                        [=] TF_CSR_HOST_DEVICE(int64_t g) { return g ? groups[g - 1].end : 0; });
  return Canonicalize(device, Csr{Shape({groups.count(), m.shape.cols()}), DType::kFloat32, m.nnz,
                                  row_pointers, m.cols, nullptr});
}

// Replaces each column by its position in `dictionary`, or by the dictionary's nnz if it is not
// there. Each group of `m` looks in the dictionary's row of the same index.
template <typename Device>
Csr Relabel(const Device& device, Csr m, RowGroups groups, const Csr& dictionary) {
  const RowGroups dictionary_rows = RowGroups::Rows(dictionary);
  const int32_t *known = dictionary.cols.get(), *from = m.cols.get();
  const int32_t missing = dictionary.nnz;
  m.cols = Tabulate<int32_t>(device, m.nnz, [=] TF_CSR_HOST_DEVICE(int64_t entry) {
    const EntryRange range = dictionary_rows[groups.GroupOf(entry)];
    const int64_t place = LowerBound(known, range.begin, range.end, from[entry]);
    return place < range.end && known[place] == from[entry] ? place : missing;
  });
  m.shape = Shape(m.shape.batch_dims(), m.shape.rows(), missing + 1);
  return m;
}

// Renumbers the columns of two matrices to those that either uses. The entries keep their order.
template <typename Device>
void RelabelTogether(const Device& device, Csr& m, Csr& n) {
  const Csr dictionary = Add(device, ColumnsInUse(device, m, RowGroups::Whole(m)),
                             ColumnsInUse(device, n, RowGroups::Whole(n)));
  m = Relabel(device, m, RowGroups::Whole(m), dictionary);
  n = Relabel(device, n, RowGroups::Whole(n), dictionary);
}

}  // namespace tf_csr_ops
