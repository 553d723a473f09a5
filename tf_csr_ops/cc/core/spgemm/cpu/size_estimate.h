// Estimates the number of entries of a product from a sample of its chunks, so that the result can
// be allocated without a symbolic phase.
#pragma once

#include <cstdint>
#include <vector>

#include "tf_csr_ops/cc/core/spgemm/cpu/row_chunks.h"

namespace tf_csr_ops::cpu {

// Ascending indices of the chunks to form first. For a small product, that is all of them.
std::vector<int64_t> SampleChunks(int64_t chunks, int threads);

// A number of entries that the result is very unlikely to exceed. `sizes` has the number of entries
// of each chunk in `sample`.
int64_t EstimateCapacity(const std::vector<Chunk>& chunks, const std::vector<int64_t>& sample,
                         const std::vector<int64_t>& sizes);

}  // namespace tf_csr_ops::cpu
