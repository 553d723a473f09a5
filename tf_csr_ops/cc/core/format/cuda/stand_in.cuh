// How a captured op stays within bounds, although the host never learns what validation has found.
//
// The op gets a copy of each pattern. If any is damaged, the GPU writes a *stand-in* to each copy
// instead: a canonical pattern with the same shape and number of entries. So every later kernel can
// trust its indices, as it does after a wait. The op's results are then meaningless, and
// api/cuda/capture.cu overwrites them.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tf_csr_ops/cc/core/device/cuda/launch.cuh"
#include "tf_csr_ops/cc/core/format/validate.h"

namespace tf_csr_ops::cuda {

// What validation has found in all the matrices of a call.
struct AllFindings {
  // Whether any matrix is not canonical. One that is merely unsorted counts as damaged too, since
  // only the host could start the sort that would mend it.
  __device__ bool ShowDamage() const {
    bool is_damaged = false;
    for (int i = 0; i < count; ++i) is_damaged |= each[i].faults > 0 || each[i].disorder != 0;
    return is_damaged;
  }

  const Findings* each;
  int count;
};

// The stand-in fills the rows from the top, and each from the left. This also writes `damage_flag`,
// which spares that a launch of its own.
inline Csr CopyOrStandIn(const Device& device, const Csr& m, AllFindings findings,
                         bool* damage_flag) {
  const int64_t rows = m.shape.tall_rows(), width = m.shape.cols(), nnz = m.nnz;
  if (nnz > rows * width) throw CannotCapture();  // No canonical pattern has so many entries.
  const auto row_pointers = Allocate<int64_t>(device.allocator(), rows + 1);
  const auto cols = Allocate<int32_t>(device.allocator(), nnz);
  const int64_t* from_pointers = m.row_pointers.get();
  const int32_t* from_cols = m.cols.get();
  int64_t* to_pointers = row_pointers.get();
  int32_t* to_cols = cols.get();
  ForEach(device, std::max(rows + 1, nnz), [=] __device__(int64_t i) {
    const bool is_damaged = findings.ShowDamage();
    if (i == 0) *damage_flag = is_damaged;
    if (i <= rows) to_pointers[i] = is_damaged ? min(i * width, nnz) : from_pointers[i];
    if (i < nnz) to_cols[i] = is_damaged ? i % width : from_cols[i];
  });
  return Csr::AssumeValid(m.shape, m.dtype, nnz, row_pointers, cols, m.values);
}

}  // namespace tf_csr_ops::cuda
