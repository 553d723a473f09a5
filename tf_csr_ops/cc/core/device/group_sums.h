// The sum of each group of values, in a fixed order and with little rounding, however long it is.
//
// The values are first summed in blocks, whatever groups they belong to. Those sums are summed in
// blocks again, and so on, which gives a tree of *levels*. A group then adds up, at each level,
// only what lies at the two ends of its range and does not fill a whole block. So no thread adds
// more than about two blocks for each level.
//
// A semiring other than the ordinary one gives its own reduction, such as the maximum.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/csr.h"
#include "tf_csr_ops/cc/core/base/semiring.h"

namespace tf_csr_ops {

// Larger blocks need fewer levels and launches, but give each thread a longer serial sum.
inline constexpr int64_t kSumBlock = 32;

template <typename Semiring, typename T>
TF_CSR_HOST_DEVICE Sum<T> SumRange(const T* values, int64_t begin, int64_t end) {
  Sum<T> sum = Semiring::template Identity<Sum<T>>();
  for (int64_t i = begin; i < end; ++i) Semiring::Reduce(sum, Sum<T>(values[i]));
  return sum;
}

// Sums the values of `range` that lie outside its whole blocks, and changes `range` to the numbers
// of those blocks, which are positions in the next level.
template <typename Semiring, typename T>
TF_CSR_HOST_DEVICE Sum<T> SumEnds(const T* values, EntryRange& range) {
  const EntryRange all = range;
  range = {CeilDiv(all.begin, kSumBlock), all.end / kSumBlock};
  if (range.size() <= 0) return SumRange<Semiring>(values, all.begin, all.end);
  Sum<T> sum = SumRange<Semiring>(values, all.begin, range.begin * kSumBlock);
  Semiring::Reduce(sum, SumRange<Semiring>(values, range.end * kSumBlock, all.end));
  return sum;
}

template <typename Semiring, typename T, typename Device>
void SumBlocks(const Device& device, const T* values, int64_t blocks, Sum<T>* sums) {
  ForEach(device, blocks, [=] TF_CSR_DEVICE(int64_t block) {
    sums[block] = SumRange<Semiring>(values, block * kSumBlock, (block + 1) * kSumBlock);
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

// Writes one sum for each group of the `count` values. `groups` is a RowGroups or an EqualGroups.
template <typename Semiring = PlusTimes, typename T, typename Result, typename Groups,
          typename Device>
void SumGroups(const Device& device, const T* values, int64_t count, Groups groups, Result* sums) {
  const int64_t blocks = count / kSumBlock;
  const auto storage = Allocate<Sum<T>>(device.allocator(), count / (kSumBlock - 1));
  Sum<T>* const levels = storage.get();  // The levels lie one after the other.
  SumBlocks<Semiring>(device, values, blocks, levels);
  for (int64_t start = 0, size = blocks; size >= kSumBlock; start += size, size /= kSumBlock) {
    SumBlocks<Semiring>(device, levels + start, size / kSumBlock, levels + start + size);
  }
  ForEach(device, groups.count(), [=] TF_CSR_DEVICE(int64_t group) {
    EntryRange range = groups[group];
    Sum<T> sum = SumEnds<Semiring>(values, range);
    for (int64_t start = 0, size = blocks; range.size() > 0; start += size, size /= kSumBlock) {
      Semiring::Reduce(sum, SumEnds<Semiring>(levels + start, range));
    }
    sums[group] = Result(sum);
  });
}

}  // namespace tf_csr_ops
