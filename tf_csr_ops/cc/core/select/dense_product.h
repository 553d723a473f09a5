// SelectedDenseProduct, written once for both devices. It forms one slab of rows after another with
// the dense product of gemm/, and selects from each as from a matrix that stores every element.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "tf_csr_ops/cc/core/device/tabulate.h"
#include "tf_csr_ops/cc/core/format/format.h"
#include "tf_csr_ops/cc/core/gemm/gemm.h"
#include "tf_csr_ops/cc/core/select/select.h"

namespace tf_csr_ops {

// The number of tall rows in a slab.
inline int32_t RowsPerSlab(const Shape& product, int32_t depth) {
  // Larger slabs take more memory, and leave the cache before they are selected from. Smaller ones
  // take more launches and waits.
  constexpr int64_t kSlabElements = 1 << 23;
  // Each slab reads all of y. A very wide product gets this many rows to share that cost, unless
  // the slab would then be larger than y itself.
  constexpr int32_t kRowsToShareARead = 64;
  const int64_t rows = std::max<int64_t>(
      {kSlabElements / std::max(product.cols(), 1), std::min(depth, kRowsToShareARead), 1});
  return std::min<int64_t>(rows, product.tall_rows());
}

// A matrix with an entry at every position, and no values yet.
template <typename Device>
Csr FullPattern(const Device& device, DType dtype, int32_t rows, int32_t cols) {
  const int64_t nnz = int64_t{rows} * cols;
  const auto row_pointers = Tabulate<int64_t>(
      device, rows + int64_t{1}, [=] TF_CSR_DEVICE(int64_t row) { return row * cols; });
  const auto columns =
      Tabulate<int32_t>(device, nnz, [=] TF_CSR_DEVICE(int64_t entry) { return entry % cols; });
  return Csr::AssumeValid(Shape({rows, cols}), dtype, nnz, row_pointers, columns, nullptr);
}

// Writes the tall rows [begin, end) of x y^T to `slab`.
template <typename Device>
void FormSlab(const Device& device, DType dtype, const DenseInput& x, const DenseInput& y,
              int32_t begin, int32_t end, std::byte* slab) {
  const Broadcast members(x.shape, y.shape);
  const int64_t rows = x.shape.rows(), cols = y.shape.rows(), depth = x.shape.cols();
  const int64_t element_bytes = SizeOf(dtype);
  const auto rows_of = [&](const DenseInput& m, int64_t first, int64_t count) {
    const auto* elements = static_cast<const std::byte*>(m.elements);
    return TensorView{{count, depth}, elements + first * depth * element_bytes};
  };
  // Rounding to TF32 would change which elements are the largest.
  GemmGroup group{dtype, GemmForm::kTransposeB, /*allow_tf32=*/false, {}};
  ForEachMemberRun(begin, end, rows, [&](int32_t member, int32_t first, int32_t last) {
    const Broadcast::Members source = members(member);
    group.members.push_back(MemberProduct(rows_of(x, source.a * rows + first, last - first),
                                          rows_of(y, source.b * cols, cols), group.form, slab));
    slab += (last - first) * cols * element_bytes;
  });
  MultiplyGroup(device, group);
}

// The matrix whose tall rows are those of `parts`, which have `nnz` entries together.
template <typename Device>
Csr JoinRows(const Device& device, const Shape& shape, DType dtype, int64_t nnz,
             const std::vector<Csr>& parts) {
  const int64_t value_bytes = SizeOf(dtype);
  const auto row_pointers = Allocate<int64_t>(device.allocator(), shape.tall_rows() + int64_t{1});
  const auto cols = Allocate<int32_t>(device.allocator(), nnz);
  const auto values = Allocate<std::byte>(device.allocator(), nnz * value_bytes);
  device.Zero(row_pointers.get(), sizeof(int64_t));
  int64_t* row_ends = row_pointers.get() + 1;
  int64_t start = 0;
  for (const Csr& part : parts) {
    const int64_t* part_ends = part.row_pointers.get() + 1;
    ForEach(device, part.shape.rows(),
            [=] TF_CSR_DEVICE(int64_t row) { row_ends[row] = start + part_ends[row]; });
    device.Copy(cols.get() + start, part.cols.get(), part.nnz * sizeof(int32_t));
    device.Copy(values.get() + start * value_bytes, part.values.get(), part.nnz * value_bytes);
    row_ends += part.shape.rows();
    start += part.nnz;
  }
  return Csr::AssumeValid(shape, dtype, nnz, row_pointers, cols, values);
}

template <typename Device>
CanonicalCsr SelectedDenseProduct(const Device& device, DType dtype, const DenseInput& x,
                                  const DenseInput& y, const Selection& selection) {
  const Shape shape = ProductShape(x.shape, false, y.shape, true);
  const int64_t rows = shape.tall_rows(), cols = shape.cols(), value_bytes = SizeOf(dtype);
  if (!selection.has_threshold()) {
    CheckRoomToKeep(device, rows * std::min<int64_t>(selection.top_k(), cols), value_bytes);
  }
  const int32_t slab_rows = RowsPerSlab(shape, x.shape.cols());
  Csr slab = FullPattern(device, dtype, slab_rows, cols);
  const auto elements = Allocate<std::byte>(device.allocator(), slab.nnz * value_bytes);
  slab.values = elements;

  std::vector<Csr> kept;
  int64_t nnz = 0;
  for (int64_t begin = 0; begin < rows; begin += slab_rows) {
    const int64_t end = std::min(begin + slab_rows, rows);
    slab.shape = Shape({end - begin, cols});
    slab.nnz = (end - begin) * cols;
    FormSlab(device, dtype, x, y, begin, end, elements.get());
    kept.push_back(Select(device, AssumeCanonical(device, slab), selection.FromRow(begin)));
    CheckRoomToKeep(device, nnz += kept.back().nnz, value_bytes);
  }
  return AssumeCanonical(device, JoinRows(device, shape, dtype, nnz, kept));
}

}  // namespace tf_csr_ops
