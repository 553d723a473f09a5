// The sort that puts the hash accumulator's entries in order.
#pragma once

#include <cstdint>

namespace tf_csr_ops::cpu {

// Sorts up to 2^31 items by their high 32 bits, which must all differ and be below 2^bits. `spare`
// is as long as `items`. Returns whichever of the two holds the result.
const uint64_t* SortByHighHalf(uint64_t* items, uint64_t* spare, int64_t count, int bits);

}  // namespace tf_csr_ops::cpu
