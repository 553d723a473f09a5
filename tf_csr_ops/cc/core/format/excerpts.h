// Making a matrix whose rows are *excerpts*: ranges of another matrix's entries. The work follows
// the size of the result, however large the other matrix is.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/format/format.h"

namespace tf_csr_ops {

// Where the rows of a result come from, and where they go.
struct Excerpts {
  Array<int64_t> starts;        // For each row, its first entry in the source.
  Array<int64_t> row_pointers;  // Those of the result.
  int64_t rows;
};

// The caller writes the starts, and each row's size at its end's pointer, and then sums those.
template <typename Device>
Excerpts AllocateExcerpts(const Device& device, int64_t rows) {
  const auto row_pointers = Allocate<int64_t>(device.allocator(), rows + 1);
  device.Zero(row_pointers.get(), sizeof(int64_t));
  return {Allocate<int64_t>(device.allocator(), rows), row_pointers, rows};
}

// excerpt_of(row) gives the EntryRange of each of the result's rows.
template <typename Device, typename ExcerptOf>
Excerpts ListExcerpts(const Device& device, int64_t rows, ExcerptOf excerpt_of) {
  const Excerpts excerpts = AllocateExcerpts(device, rows);
  int64_t *starts = excerpts.starts.get(), *sizes = excerpts.row_pointers.get() + 1;
  ForEach(device, rows, [=] TF_CSR_DEVICE(int64_t row) {
    const EntryRange excerpt = excerpt_of(row);
    starts[row] = excerpt.begin;
    sizes[row] = excerpt.size();
  });
  PrefixSum(device, sizes, rows);
  return excerpts;
}

// It waits for a GPU's stream.
template <typename Device>
int64_t EntryCount(const Device& device, const Excerpts& excerpts) {
  return ReadOnHost(device, excerpts.row_pointers.get() + excerpts.rows);
}

// `shape` has a tall row for each excerpt, and `nnz` is their EntryCount. `source` may be a
// pattern.
TF_CSR_ON_EACH_DEVICE(Csr CopyExcerpts(const Device& device, const Csr& source,
                                       const Excerpts& excerpts, const Shape& shape, int64_t nnz));

}  // namespace tf_csr_ops
