// What the GPU's selection offers to an operation that selects from rows as it forms them.
#pragma once

#include <cstdint>
#include <vector>

#include "tf_csr_ops/cc/core/base/csr.h"
#include "tf_csr_ops/cc/core/device/cuda/device.h"
#include "tf_csr_ops/cc/core/select/select.h"

namespace tf_csr_ops::cuda {

// Where a slab starts or ends.
struct RowBoundary {
  int32_t row;    // A tall row.
  int64_t entry;  // Its row pointer, which the host would otherwise have to read from the device.
};

// Consecutive tall rows of a canonical matrix. The arrays are indexed like those of the whole
// matrix, but only the part that belongs to these rows is read, and the rest need not exist.
struct Slab {
  const int64_t* row_pointers;
  const int32_t* cols;
  const void* values;
  RowBoundary begin, end;
};

// Builds a matrix from the selected entries of one slab after another.
class KeptRows {
 public:
  KeptRows(const Device& device, const Shape& shape, DType dtype, const Selection& selection);

  // Each slab must start where the one before it ended, and the first at row 0. It waits for the
  // stream.
  void SelectFrom(const Slab& slab);

  // Gives the result, once the slabs have covered all rows.
  CanonicalCsr Finish();

 private:
  // The kept entries of one slab, or of all.
  struct KeptEntries {
    int64_t nnz;
    Array<int32_t> cols;
    Array<std::byte> values;
  };

  KeptEntries AllocateEntries(int64_t nnz) const;

  const Device& device_;
  Shape shape_;
  DType dtype_;
  Selection selection_;
  Array<int64_t> row_pointers_;       // Those of the result, set up to `next_row_`.
  std::vector<KeptEntries> by_slab_;  // For each slab that has kept any.
  int64_t nnz_ = 0;                   // The entries that have been kept so far.
  int32_t next_row_ = 0;              // Where the next slab must start.
};

}  // namespace tf_csr_ops::cuda
