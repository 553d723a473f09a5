// Renumbering the columns of a very wide matrix to those in use, so that it can be transposed.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/csr.h"
#include "tf_csr_ops/cc/core/device/tabulate.h"
#include "tf_csr_ops/cc/core/structure/structure.h"

namespace tf_csr_ops {

template <typename Device>
CanonicalCsr ColumnsInUse(const Device& device, const Csr& m, RowGroups groups) {
  const auto row_pointers =
      Tabulate<int64_t>(device, groups.count() + 1,
                        [=] TF_CSR_DEVICE(int64_t g) { return g ? groups[g - 1].end : 0; });
  constexpr DType kAnyDType = DType::kFloat32;  // A pattern has no values.
  return Canonicalize(device, Csr::AssumeValid(Shape({groups.count(), m.shape.cols()}), kAnyDType,
                                               m.nnz, row_pointers, m.cols, nullptr));
}

template <typename Device>
Csr Relabel(const Device& device, Csr m, RowGroups groups, const CanonicalCsr& dictionary) {
  const RowGroups dictionary_rows = RowGroups::Rows(dictionary);
  const int32_t *known = dictionary.cols.get(), *from = m.cols.get();
  const int32_t missing = dictionary.nnz;
  m.cols = Tabulate<int32_t>(device, m.nnz, [=] TF_CSR_DEVICE(int64_t entry) {
    const EntryRange range = dictionary_rows[groups.GroupOf(entry)];
    const int64_t place = LowerBound(known, range.begin, range.end, from[entry]);
    return place < range.end && known[place] == from[entry] ? place : missing;
  });
  m.shape = Shape(m.shape.batch_dims(), m.shape.rows(), missing + 1);
  return m;
}

template <typename Device>
void RelabelTogether(const Device& device, Csr& m, Csr& n) {
  const CanonicalCsr dictionary = Add(device, ColumnsInUse(device, m, RowGroups::Whole(m)),
                                      ColumnsInUse(device, n, RowGroups::Whole(n)));
  m = Relabel(device, m, RowGroups::Whole(m), dictionary);
  n = Relabel(device, n, RowGroups::Whole(n), dictionary);
}

}  // namespace tf_csr_ops
