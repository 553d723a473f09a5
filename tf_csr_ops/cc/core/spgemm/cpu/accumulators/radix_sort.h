#pragma once

#include <cstdint>

namespace tf_csr_ops::cpu {

// Sorts up to 2^31 items whose high halves differ and are below 2^bits. The result is in `items` or
// in `spare`, which is as long.
const uint64_t* SortByHighHalf(uint64_t* items, uint64_t* spare, int64_t count, int bits);

}  // namespace tf_csr_ops::cpu
