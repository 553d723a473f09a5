// What the GPU's selection offers to an operation that selects from rows as it forms them.
#pragma once

#include <cstdint>
#include <vector>

#include "tf_csr_ops/cc/core/base/csr.h"
#include "tf_csr_ops/cc/core/device/cuda/device.h"
#include "tf_csr_ops/cc/core/select/select.h"

namespace tf_csr_ops::cuda {

struct RowBoundary {
  int32_t row;
  int64_t entry;  // The row's first.
};

// Some tall rows of a canonical matrix. Its arrays are read only for these.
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

  // Slabs come in order, and cover all rows. Waits for the stream.
  void SelectFrom(const Slab& slab);

  CanonicalCsr Finish();

 private:
  struct Piece {
    int64_t nnz;
    Array<int32_t> cols;
    Array<std::byte> values;
  };

  Piece NewPiece(int64_t nnz) const;

  const Device& device_;
  Shape shape_;
  DType dtype_;
  Selection selection_;
  Array<int64_t> row_pointers_;
  std::vector<Piece> pieces_;
  int64_t nnz_ = 0;
};

}  // namespace tf_csr_ops::cuda
