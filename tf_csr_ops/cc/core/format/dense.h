// Moving values between a matrix and a dense array that broadcasts to its shape.
#pragma once

#include <cstdint>
#include <vector>

#include "tf_csr_ops/cc/core/device/group_sums.h"
#include "tf_csr_ops/cc/core/device/wide_sums.h"
#include "tf_csr_ops/cc/core/format/dense_layout.h"
#include "tf_csr_ops/cc/core/format/format.h"

namespace tf_csr_ops {

template <typename T, typename Device>
void SpreadAs(const Device& device, const DenseLayout layout, const T* dense, const Csr& pattern,
              T* values) {
  const int32_t* cols = pattern.cols.get();
  ForEachEntry(device, pattern, [=] TF_CSR_DEVICE(int32_t tall_row, int64_t entry) {
    values[entry] = dense[layout.Offset(tall_row, cols[entry])];
  });
}

template <typename Device>
void Spread(const Device& device, const Dims& dims, const void* dense, const Csr& pattern,
            void* values) {
  const DenseLayout layout(dims, pattern.shape);
  VisitDType(pattern.dtype, [&](auto zero) {
    using T = decltype(zero);
    SpreadAs(device, layout, static_cast<const T*>(dense), pattern, static_cast<T*>(values));
  });
}

// Gives a matrix with a row for each dense element, which holds the values that fall on it. Each
// entry's column is replaced by its element, and a transpose then sorts the entries by that.
template <typename Device>
Csr GroupByElement(const Device& device, Csr m, const DenseLayout layout) {
  const auto elements = Allocate<int32_t>(device.allocator(), m.nnz);
  const int32_t* from = m.cols.get();
  int32_t* to = elements.get();
  m.shape = Shape({m.shape.tall_rows(), layout.size()});
  ForEachEntry(device, m, [=] TF_CSR_DEVICE(int32_t tall_row, int64_t entry) {
    to[entry] = layout.Offset(tall_row, from[entry]);
  });
  m.cols = elements;
  return Transpose(device, m, /*conjugate=*/false);
}

// Reduce, with the reduction of any semiring. An element without entries gets its identity.
template <typename Semiring, typename T, typename Device>
void ReduceAs(const Device& device, const Csr& m, const DenseLayout layout, T* dense) {
  if (layout.is_full() || m.nnz == 0) {
    const CsrView<T> from(m);
    FillWithIdentity<Semiring>(device, dense, layout.size());
    ForEachEntry(device, m, [=] TF_CSR_DEVICE(int32_t tall_row, int64_t entry) {
      dense[layout.Offset(tall_row, from.cols[entry])] = from.values[entry];
    });
  } else if (layout.follows_rows()) {
    SumGroups<Semiring>(device, m.values_as<T>(), m.nnz, RowGroups::Runs(m, layout.size()), dense);
  } else {
    const Csr grouped = GroupByElement(device, m, layout);
    SumGroups<Semiring>(device, grouped.values_as<T>(), m.nnz, RowGroups::Rows(grouped), dense);
  }
}

// The sums for a layout in which the entries of an element lie apart, as those of a column do. A
// GPU uses ReduceAs, but the CPU has a quicker way than to sort the entries.
TF_CSR_ON_EACH_DEVICE(void SumScattered(const Device& device, const Csr& m,
                                        const DenseLayout& layout, void* dense));

template <typename Device>
void Reduce(const Device& device, const CanonicalCsr& m, const Dims& dims, void* dense) {
  const DenseLayout layout(dims, m.shape);
  if (!layout.is_full() && !layout.follows_rows() && m.nnz > 0) {
    return SumScattered(device, m, layout, dense);
  }
  VisitDType(m.dtype, [&](auto zero) {
    ReduceAs<PlusTimes>(device, m, layout, static_cast<decltype(zero)*>(dense));
  });
}

}  // namespace tf_csr_ops
