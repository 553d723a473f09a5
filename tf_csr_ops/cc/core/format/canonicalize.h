// Sorting the rows of a matrix and summing repeated columns, on either device.
#pragma once

#include <cstdint>
#include <memory>

#include "tf_csr_ops/cc/core/base/csr.h"
#include "tf_csr_ops/cc/core/base/host_device.h"
#include "tf_csr_ops/cc/core/device/tabulate.h"
#include "tf_csr_ops/cc/core/format/format.h"

namespace tf_csr_ops {

// For each sorted entry, and for the end, the number of distinct entries before it. That is the
// entry's place in the result. An entry is distinct if it starts a row or has a new column.
template <typename Device>
Array<int64_t> CountDistinctBefore(const Device& device, const Csr& m, const int32_t* sorted_cols) {
  const auto result = Allocate<int64_t>(device.allocator(), m.nnz + 1);
  int64_t* counts = result.get();
  const int64_t* row_pointers = m.row_pointers.get();
  ForEach(device, m.nnz + 1, [=] TF_CSR_DEVICE(int64_t i) {
    counts[i] = i > 1 ? sorted_cols[i - 1] != sorted_cols[i - 2] : i;
  });
  ForEach(device, m.shape.tall_rows(), [=] TF_CSR_DEVICE(int64_t row) {
    if (row_pointers[row] < row_pointers[row + 1]) counts[row_pointers[row] + 1] = 1;
  });
  PrefixSum(device, counts, m.nnz + 1);
  return result;
}

template <typename T, typename Device>
Csr CanonicalizeAs(const Device& device, const Csr& m) {
  const SortedEntries sorted = SortByColumn(device, m, RowGroups::Rows(m));
  const Array<int64_t> distinct_before = CountDistinctBefore(device, m, sorted.cols.get());
  const int64_t* places = distinct_before.get();
  const int64_t old_nnz = m.nnz, nnz = ReadOnHost(device, places + old_nnz);

  const int64_t* from_pointers = m.row_pointers.get();
  const auto row_pointers =
      Tabulate<int64_t>(device, m.shape.tall_rows() + int64_t{1},
                        [=] TF_CSR_DEVICE(int64_t row) { return places[from_pointers[row]]; });

  const auto cols = Allocate<int32_t>(device.allocator(), nnz);
  const auto values = Allocate<T>(device.allocator(), m.values ? nnz : 0);
  const int64_t* sources = sorted.sources.get();
  const int32_t* from_cols = sorted.cols.get();
  const T* from_values = m.values_as<T>();
  int32_t* to_cols = cols.get();
  T* to_values = values.get();
  ForEach(device, old_nnz, [=] TF_CSR_DEVICE(int64_t first) {
    const int64_t place = places[first];
    if (places[first + 1] == place) return;  // The first entry with this column sums it.
    to_cols[place] = from_cols[first];
    if (!from_values) return;
    Sum<T> sum(from_values[sources[first]]);
    for (int64_t i = first + 1; i < old_nnz && places[i + 1] == place + 1; ++i) {
      sum += Sum<T>(from_values[sources[i]]);
    }
    to_values[place] = T(sum);
  });
  return Csr::AssumeValid(m.shape, m.dtype, nnz, row_pointers, cols, values);
}

template <typename Device>
CanonicalCsr Canonicalize(const Device& device, const Csr& m) {
  return VisitDType(m.dtype, [&](auto zero) {
    return AssumeCanonical(device, CanonicalizeAs<decltype(zero)>(device, m));
  });
}

}  // namespace tf_csr_ops
