// The CPU's row analysis. It finds how many terms the rows have, and cuts them into chunks.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tf_csr_ops/cc/core/device/cpu/device.h"
#include "tf_csr_ops/cc/core/spgemm/product.h"

namespace tf_csr_ops::cpu {

// A product of up to this many columns is *narrow*, and has an accumulator of its own. That gains
// less the more terms an entry of A has. On Zen 5 cores it was twice as fast as the others with one
// column, and about a tenth faster with four.
inline constexpr int kMaxNarrowWidth = 4;

inline bool IsNarrow(const Product& product) {
  return product.b.shape.cols() <= kMaxNarrowWidth && product.b.nnz > 0;
}

// A *chunk* is the consecutive entries of the result that one task forms. It is either whole rows,
// which may lie in several members, or one *window* of a hub: a range of that row's columns.
struct Chunk {
  // The tall rows that end in the chunk. A window lies in row `begin`, and only the last window of
  // a row ends it: for the others, `end` equals `begin`.
  int32_t begin, end;
  // For a window, it is an equal share of the row's terms. For a narrow product it is only an upper
  // bound, since counting the terms would take nearly as long as summing them.
  int64_t terms;
  int64_t work;  // The terms, plus a charge for each row and each entry of A.
  std::optional<ColumnRange> window;
};

// The product in chunks of about equal work, each small enough for its entries to stay in cache.
std::vector<Chunk> CutIntoChunks(const Device& device, const Product& product);

// Splits each *hub*, which is a row that would keep one thread busy after the others have finished,
// into windows. Every sum stays with one thread, and so keeps the order of its terms.
std::vector<Chunk> SplitHubs(const Device& device, const Product& product,
                             const std::vector<Chunk>& chunks);

// The work of chunks in the units of Device::TaskCount.
int64_t TaskWork(int64_t chunk_work);

// The work of all chunks, if B's rows were of one size. It reads no index.
int64_t GuessWork(const UncheckedCsr& a, const UncheckedCsr& b);

// One chunk that covers all the others, with the total of their terms and of their work.
Chunk Total(const std::vector<Chunk>& chunks);

}  // namespace tf_csr_ops::cpu
