// The sum of each group of values, in a fixed order and with little rounding, however long it is.
//
// Aligned blocks of values are summed first, then blocks of those sums, and so on. A group needs
// only the ragged ends of its range at each level.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/csr.h"

namespace tf_csr_ops {

inline constexpr int64_t kSumBlock = 32;

template <typename T>
TF_CSR_HOST_DEVICE Sum<T> SumRange(const T* values, int64_t begin, int64_t end) {
  Sum<T> sum{};
  for (int64_t i = begin; i < end; ++i) sum += Sum<T>(values[i]);
  return sum;
}

// Sums what lies outside the whole blocks in `range`, and sets `range` to those blocks.
template <typename T>
TF_CSR_HOST_DEVICE Sum<T> SumEnds(const T* values, EntryRange& range) {
  const EntryRange all = range;
  range = {CeilDiv(all.begin, kSumBlock), all.end / kSumBlock};
  if (range.size() <= 0) return SumRange(values, all.begin, all.end);
  Sum<T> sum = SumRange(values, all.begin, range.begin * kSumBlock);
  sum += SumRange(values, range.end * kSumBlock, all.end);
  return sum;
}

template <typename T, typename Device>
void SumBlocks(const Device& device, const T* values, int64_t blocks, Sum<T>* sums) {
  ForEach(device, blocks, [=] TF_CSR_HOST_DEVICE(int64_t block) {
    sums[block] = SumRange(values, block * kSumBlock, (block + 1) * kSumBlock);
  });
}

// Like RowGroups, for values that are not a matrix's.
struct EqualGroups {
  TF_CSR_HOST_DEVICE int64_t count() const { return groups; }
  TF_CSR_HOST_DEVICE EntryRange operator[](int64_t group) const {
    return {group * size, (group + 1) * size};
  }

  int64_t groups, size;
};

template <typename T, typename Result, typename Groups, typename Device>
void SumGroups(const Device& device, const T* values, int64_t count, Groups groups, Result* sums) {
  const int64_t blocks = count / kSumBlock;
  const auto storage = Allocate<Sum<T>>(device.allocator(), count / (kSumBlock - 1));
  Sum<T>* const levels = storage.get();  // One after the other.
  SumBlocks(device, values, blocks, levels);
  for (int64_t start = 0, size = blocks; size >= kSumBlock; start += size, size /= kSumBlock) {
    SumBlocks(device, levels + start, size / kSumBlock, levels + start + size);
  }
  ForEach(device, groups.count(), [=] TF_CSR_HOST_DEVICE(int64_t group) {
    EntryRange range = groups[group];
    Sum<T> sum = SumEnds(values, range);
    for (int64_t start = 0, size = blocks; range.size() > 0; start += size, size /= kSumBlock) {
      sum += SumEnds(levels + start, range);
    }
    sums[group] = Result(sum);
  });
}

}  // namespace tf_csr_ops
