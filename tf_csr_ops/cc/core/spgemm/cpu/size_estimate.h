// The number of entries of a product, estimated from some of its chunks.
#pragma once

#include <cstdint>
#include <vector>

#include "tf_csr_ops/cc/core/spgemm/cpu/row_chunks.h"

namespace tf_csr_ops::cpu {

// Ascending indices of the chunks to form first. For a small product, that is all of them.
std::vector<int64_t> SampleChunks(int64_t chunks, int threads);

// A number of entries that the result is very unlikely to exceed, given the sample's `sizes`.
int64_t EstimateCapacity(const std::vector<Chunk>& chunks, const std::vector<int64_t>& sample,
                         const std::vector<int64_t>& sizes);

}  // namespace tf_csr_ops::cpu
