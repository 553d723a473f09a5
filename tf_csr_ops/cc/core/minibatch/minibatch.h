// What a mini-batch needs of a large graph or table: a small matrix whose columns are numbered
// afresh, and the list of the columns that they stand for.
//
// Both operations are written once for both devices, and wait for a GPU's stream. Their time
// follows the size of the result. Bare pointers are in the device's memory.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/csr.h"
#include "tf_csr_ops/cc/core/base/error.h"

namespace tf_csr_ops {

struct Renumbered {
  CanonicalCsr matrix;
  Array<int64_t> columns;  // For each of its columns, the number that this had before.
};

// Drops the columns in which no member has an entry. The others keep their order.
template <typename Device>
Renumbered CompactColumns(const Device& device, const CanonicalCsr& m);

// CompactColumns for a caller that must know the result's shape beforehand. Each entry gets a
// column of its own, so the list may repeat a column. It does not wait.
template <typename Device>
Renumbered ColumnPerEntry(const Device& device, const CanonicalCsr& m);

struct NeighborSampling {
  const int64_t* rows;  // They may repeat, count from the end if negative, and are not yet checked.
  int64_t count;
  int64_t fanout;
  const int64_t* seed;  // Two numbers.
};

// Rejects a graph whose rows are not among its columns, and a negative fanout.
inline void CheckSampling(const Shape& graph, int64_t fanout) {
  if (graph.rank() != 2 || graph.rows() > graph.cols()) {
    Reject("neighbours are sampled from one matrix with a column for each row, not shape ", graph);
  }
  if (fanout < 0) Reject("fanout must not be negative, but is ", fanout);
}

// Draws up to `fanout` entries from each of the given rows, uniformly and without replacement. The
// result has a row for each of them. Its columns are first those rows, in their given order, and
// then the other neighbours in ascending order. An entry that leads to a repeated row goes to the
// first of the repeats. The draws depend on the seed alone, not on the device or its threads.
//
// It reads only the entries that it draws, and rejects the graph if those are malformed or repeat a
// column. The arguments must pass CheckSampling.
template <typename Device>
Renumbered SampleNeighbors(const Device& device, const UncheckedCsr& graph,
                           const NeighborSampling& sampling);

}  // namespace tf_csr_ops
