// The sum of two matrices on a GPU. Each entry finds its place by a search in the other operand's
// row, so the work divides evenly however long the rows are.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/device/cuda/entries.cuh"
#include "tf_csr_ops/cc/core/device/new_entries.h"
#include "tf_csr_ops/cc/core/device/tabulate.h"
#include "tf_csr_ops/cc/core/structure/add.h"

namespace tf_csr_ops::cuda {

// An entry's place in the result is the number of A's entries before it, plus the number of entries
// before it that only B has.
template <typename T>
Csr MergeAs(const Device& device, const CanonicalCsr& a_matrix, const CanonicalCsr& b_matrix) {
  const CsrView<T> a(a_matrix), b(b_matrix);
  // For each entry of B, and for the end, how many before it are not in A.
  const auto storage = Allocate<int64_t>(device.allocator(), b_matrix.nnz + 1);
  int64_t* new_before = storage.get();
  device.Zero(new_before, sizeof(int64_t));
  ForEachEntry(device, b_matrix, [=] __device__(int32_t row, int64_t entry) {
    new_before[entry + 1] = !a.Find(row, b.cols[entry]).stored;
  });
  PrefixSum(device, new_before + 1, b_matrix.nnz);

  const auto row_pointers = Tabulate<int64_t>(
      device, a_matrix.shape.tall_rows() + int64_t{1}, [=] TF_CSR_DEVICE(int64_t row) {
        return a.row_pointers[row] + new_before[b.row_pointers[row]];
      });
  const int64_t nnz = a_matrix.nnz + ReadOnHost(device, new_before + b_matrix.nnz);
  const NewEntries<T> entries(device, nnz, a.values || b.values);
  const auto write = entries.writer();
  ForEachEntry(device, a_matrix, [=] __device__(int32_t row, int64_t entry) {
    const auto in_b = b.Find(row, a.cols[entry]);
    write(entry + new_before[in_b.entry], a.cols[entry], [&] {
      return in_b.stored ? Plus(a.values[entry], b.values[in_b.entry]) : a.values[entry];
    });
  });
  ForEachEntry(device, b_matrix, [=] __device__(int32_t row, int64_t entry) {
    if (new_before[entry + 1] == new_before[entry]) return;
    write(a.Find(row, b.cols[entry]).entry + new_before[entry], b.cols[entry],
          [&] { return b.values[entry]; });
  });
  return entries.AsMatrix(a_matrix.shape, a_matrix.dtype, row_pointers);
}

}  // namespace tf_csr_ops::cuda
