// Sorting each member's entries stably by column puts them in the order of the transpose.
#include "tf_csr_ops/cc/core/device/cuda/entries.cuh"
#include "tf_csr_ops/cc/core/device/cuda/launch.cuh"
#include "tf_csr_ops/cc/core/device/tabulate.h"
#include "tf_csr_ops/cc/core/format/format.h"

namespace tf_csr_ops::cuda {
namespace {

Array<int64_t> FindRowPointers(const Device& device, const Csr& m, const Shape& transposed,
                               const int32_t* sorted_cols) {
  const int64_t rows = transposed.tall_rows(), nnz = m.nnz;
  const RowGroups members = RowGroups::Members(m);
  const int32_t width = m.shape.cols();
  return Tabulate<int64_t>(device, rows + 1, [=] TF_CSR_DEVICE(int32_t row) -> int64_t {
    if (row == rows) return nnz;
    const EntryRange entries = members[row / width];
    return LowerBound(sorted_cols, entries.begin, entries.end, row % width);
  });
}

// Each entry's row within its member.
Array<int32_t> FindRows(const Device& device, const Csr& m) {
  const auto result = Allocate<int32_t>(device.allocator(), m.nnz);
  const int32_t height = m.shape.rows();
  int32_t* rows = result.get();
  ForEachEntry(device, m, [=] __device__(int32_t tall_row, int64_t entry) {
    rows[entry] = tall_row % height;
  });
  return result;
}

template <typename T>
Csr TransposeAs(const Device& device, const Csr& m, bool conjugate) {
  const Shape shape = m.shape.Transposed();
  const SortedEntries sorted = SortByColumn(device, m, RowGroups::Members(m));
  const Array<int64_t> row_pointers = FindRowPointers(device, m, shape, sorted.cols.get());
  const Array<int32_t> rows = FindRows(device, m);
  const auto values = Allocate<T>(device.allocator(), m.values ? m.nnz : 0);

  const int64_t* sources = sorted.sources.get();
  const int32_t* from_rows = rows.get();
  const T* from_values = m.values_as<T>();
  int32_t* to_cols = sorted.cols.get();  // Reused: only the row pointers needed its contents.
  T* to_values = values.get();
  ForEach(device, m.nnz, [=] __device__(int64_t i) {
    to_cols[i] = from_rows[sources[i]];
    if (!from_values) return;
    const T value = from_values[sources[i]];
    to_values[i] = conjugate ? Conjugate(value) : value;
  });
  return Csr::AssumeValid(shape, m.dtype, m.nnz, row_pointers, sorted.cols, values);
}

}  // namespace

Csr Transpose(const Device& device, const Csr& m, bool conjugate) {
  return VisitDType(m.dtype,
                    [&](auto zero) { return TransposeAs<decltype(zero)>(device, m, conjugate); });
}

}  // namespace tf_csr_ops::cuda
