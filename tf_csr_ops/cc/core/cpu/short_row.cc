#include "tf_csr_ops/cc/core/cpu/short_row.h"

#include <cstring>

namespace tf_csr_ops::cpu {
namespace {

using Vector = int32_t __attribute__((vector_size(32)));
constexpr int kVectorLanes = sizeof(Vector) / sizeof(int32_t);

static_assert(2 * kVectorLanes <= ExpandedRow<float>::kPadding &&
              kMaxShortRow % (2 * kVectorLanes) == 0);

#ifdef __x86_64__
[[gnu::target_clones("avx2", "default")]]
#endif
uint64_t Rank(const int32_t* cols, int size, int32_t* ranks) {
  for (int first = 0; first < size; first += 2 * kVectorLanes) {
    Vector low, high, low_ranks = {}, high_ranks = {};
    std::memcpy(&low, cols + first, sizeof(Vector));
    std::memcpy(&high, cols + first + kVectorLanes, sizeof(Vector));
    for (int i = 0; i < size; ++i) {
      low_ranks -= cols[i] < low;  // A true comparison is -1.
      high_ranks -= cols[i] < high;
    }
    std::memcpy(ranks + first, &low_ranks, sizeof(Vector));
    std::memcpy(ranks + first + kVectorLanes, &high_ranks, sizeof(Vector));
  }
  uint64_t used = 0;
  for (int i = 0; i < size; ++i) used |= uint64_t{1} << ranks[i];
  return used;
}

}  // namespace

uint64_t RankColumns(const int32_t* cols, int size, int32_t (&ranks)[kMaxShortRow]) {
  return Rank(cols, size, ranks);
}

}  // namespace tf_csr_ops::cpu
