// Broadcasting a matrix along batch axes, by copying its members.
#pragma once

#include <cstdint>
#include <vector>

#include "tf_csr_ops/cc/core/device/new_entries.h"
#include "tf_csr_ops/cc/core/device/tabulate.h"
#include "tf_csr_ops/cc/core/structure/structure.h"

namespace tf_csr_ops {

// Maps a tall row of a repeated matrix to the one that it is a copy of.
struct SourceRow {
  TF_CSR_HOST_DEVICE int32_t operator()(int32_t tall_row) const {
    return broadcast(tall_row / rows).a * rows + tall_row % rows;
  }

  Broadcast broadcast;
  int32_t rows;
};

template <typename T, typename Device>
Csr RepeatAs(const Device& device, const Csr& m, const Shape& shape) {
  const SourceRow source{Broadcast(m.shape, m.shape, shape.batch_dims()), shape.rows()};
  const CsrView<T> from(m);
  const int64_t rows = shape.tall_rows();
  const auto row_pointers = Tabulate<int64_t>(device, rows + 1, [=] TF_CSR_HOST_DEVICE(int64_t i) {
    return i > 0 ? from.Row(source(i - 1)).size() : 0;
  });
  PrefixSum(device, row_pointers.get(), rows + 1);

  const int64_t* starts = row_pointers.get();
  const int64_t copies = shape.members() / m.shape.members();  // Each member gets as many.
  const NewEntries<T> entries(device, m.nnz * copies, m.values != nullptr);
  const auto write = entries.writer();
  const Csr result = entries.AsMatrix(shape, m.dtype, row_pointers);
  ForEachEntry(device, result, [=] TF_CSR_HOST_DEVICE(int32_t row, int64_t entry) {
    const int64_t original = from.row_pointers[source(row)] + entry - starts[row];
    write(entry, from.cols[original], [&] { return from.values[original]; });
  });
  return result;
}

template <typename Device>
Csr RepeatMembers(const Device& device, const Csr& m, const Dims& batch_dims) {
  const Shape shape(batch_dims, m.shape.rows(), m.shape.cols());
  if (shape.members() == m.shape.members()) {
    return Csr::AssumeValid(shape, m.dtype, m.nnz, m.row_pointers, m.cols, m.values);
  }
  return VisitDType(m.dtype, [&](auto zero) { return RepeatAs<decltype(zero)>(device, m, shape); });
}

}  // namespace tf_csr_ops
