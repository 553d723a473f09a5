#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tf_csr_ops/cc/core/device/cpu/device.h"
#include "tf_csr_ops/cc/core/spgemm/product.h"

namespace tf_csr_ops::cpu {

// Consecutive entries of the result that one thread forms: whole rows, which may cross the borders
// of batch members, or a *window* of one huge row.
struct Chunk {
  int32_t begin, end;  // The tall rows that end in it. A window lies in row `begin`.
  int64_t terms;       // For a window, an equal share of the row's.
  int64_t work;        // The terms, with a charge for each row and each entry of A.
  std::optional<ColumnRange> window;
};

// The product in chunks of about equal work, each small enough for its entries to stay in cache.
std::vector<Chunk> CutIntoChunks(const Device& device, const Product& product);

// Cuts each row that would keep one thread busy after the others have finished into windows. Every
// sum stays with one thread, and so keeps its order.
void SplitHubs(const Device& device, const Product& product, std::vector<Chunk>& chunks);

// One chunk for all of them.
Chunk Total(const std::vector<Chunk>& chunks);

}  // namespace tf_csr_ops::cpu
