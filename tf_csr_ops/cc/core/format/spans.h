// Making a matrix whose rows are *spans*: ranges of another matrix's entries. The work follows the
// size of the result, however large the other matrix is.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/format/format.h"

namespace tf_csr_ops {

// Where the rows of a result come from, and where they go.
struct Spans {
  Array<int64_t> starts;        // For each row, its first entry in the source.
  Array<int64_t> row_pointers;  // Those of the result.
  int64_t rows;
};

// span_of(row) gives the EntryRange of each of the result's rows.
template <typename Device, typename SpanOf>
Spans ListSpans(const Device& device, int64_t rows, SpanOf span_of) {
  const Spans spans{Allocate<int64_t>(device.allocator(), rows),
                    Allocate<int64_t>(device.allocator(), rows + 1), rows};
  int64_t *starts = spans.starts.get(), *sizes = spans.row_pointers.get() + 1;
  device.Zero(spans.row_pointers.get(), sizeof(int64_t));
  ForEach(device, rows, [=] TF_CSR_DEVICE(int64_t row) {
    const EntryRange span = span_of(row);
    starts[row] = span.begin;
    sizes[row] = span.size();
  });
  PrefixSum(device, sizes, rows);
  return spans;
}

// It waits for a GPU's stream.
template <typename Device>
int64_t EntryCount(const Device& device, const Spans& spans) {
  return ReadOnHost(device, spans.row_pointers.get() + spans.rows);
}

// `shape` has a tall row for each span, and `nnz` is their EntryCount. `source` may be a pattern.
TF_CSR_ON_EACH_DEVICE(Csr CopySpans(const Device& device, const Csr& source, const Spans& spans,
                                    const Shape& shape, int64_t nnz));

}  // namespace tf_csr_ops
