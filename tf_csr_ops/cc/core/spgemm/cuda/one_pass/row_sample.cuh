// What a sample of the rows of a product tells about all of them.
#pragma once

#include <cstdint>
#include <optional>

#include "tf_csr_ops/cc/core/device/cuda/device.h"
#include "tf_csr_ops/cc/core/format/validate.h"
#include "tf_csr_ops/cc/core/spgemm/product.h"

namespace tf_csr_ops::cuda {

struct RowSample {
  // With more rows the margin could be smaller, but a large GPU would no longer take all at once.
  static constexpr int kRows = 2048;

  // False if the operands are unfit or have a long row, or if a sampled row has too many entries.
  // The other functions must then not be called.
  bool IsComplete() const { return counted == kRows; }

  double MeanEntries() const { return 1.0 * entries / kRows; }

  // Whether neighbouring rows of A mostly select rows of B that lie together.
  bool ReadsNeighbours() const;

  // Room that is nearly sure to hold the entries of so many rows. There is none if the rows differ
  // so much that the margin would waste memory.
  std::optional<int64_t> CapacityFor(int64_t rows) const;

  int64_t longest_in_a, longest_in_b;  // Of all rows, not only the sampled ones.
  uint32_t counted;                    // The rows that the following sums are over.
  uint32_t entries, squared_entries;
  uint32_t runs_of_b;  // See CountRunsOfB.
};

// `pending` is the two Findings of the operands' validation, on the GPU. The product must have
// rows. It waits for the stream.
RowSample SampleRows(const Device& device, const Product& product, const Findings* pending);

}  // namespace tf_csr_ops::cuda
