// With AVX2, the flagged groups are first gathered in a list, and then the flagged blocks of those.
// Appending to a list needs no branch, where testing each flag would often be mispredicted.
#include "tf_csr_ops/cc/core/spgemm/cpu/accumulators/column_flags.h"

#include <cstring>
#include <utility>

#include "tf_csr_ops/cc/core/device/cpu/avx2.h"

namespace tf_csr_ops::cpu {
namespace {

using namespace avx2;

// Appends first + b to the list for each set bit b of a byte, and returns the list's new end. It
// writes a whole vector, however few bits are set.
TF_CSR_AVX2 inline uint32_t* ListBits(uint32_t first, uint32_t byte, uint32_t* list) {
  Store(list, kSetBits[byte] + first);
  return list + __builtin_popcount(byte);
}

// Clears 32 flags, and returns a bit for each that was set.
TF_CSR_AVX2 inline uint32_t TakeFlags(uint8_t* flags) {
  const uint32_t bits = SignBits(Load(flags));
  Store(flags, Words{});
  return bits;
}

// Turns a group's flags into its eight block masks, and appends the blocks that are not empty to
// `blocks`. Returns that list's new end.
TF_CSR_AVX2 inline uint32_t* TakeGroup(uint64_t group, uint8_t* flags, uint8_t* masks,
                                       uint32_t* blocks) {
  using Bytes = int8_t __attribute__((vector_size(sizeof(Words))));
  using Longs = uint64_t __attribute__((vector_size(sizeof(Words))));
  flags += group * kGroupColumns;
  const uint64_t bits = TakeFlags(flags) | uint64_t{TakeFlags(flags + 32)} << 32;
  std::memcpy(masks + group * sizeof(bits), &bits, sizeof(bits));
  const uint8_t occupied = ~SignBits(Words(Bytes(Longs{bits}) == 0));
  return ListBits(group * sizeof(bits), occupied, blocks);
}

TF_CSR_AVX2 uint32_t* TakeAllGroups(uint32_t count, uint8_t* flags, uint8_t* masks,
                                    uint32_t* blocks) {
  for (uint32_t group = 0; group < count; ++group) blocks = TakeGroup(group, flags, masks, blocks);
  return blocks;
}

TF_CSR_AVX2 uint32_t* TakeFlaggedGroups(uint32_t count, ColumnFlags::Flags flags, uint8_t* masks,
                                        uint32_t* groups, uint32_t* blocks) {
  uint32_t* end = groups;
  for (uint32_t first = 0; first < count; first += 32) {
    const uint32_t bits = TakeFlags(flags.of_groups + first);
    for (int i = 0; i < 32; i += 8) end = ListBits(first + i, bits >> i & 0xff, end);
  }
  for (; groups < end; ++groups) blocks = TakeGroup(*groups, flags.of_columns, masks, blocks);
  return blocks;
}

}  // namespace

ColumnFlags::Blocks ColumnFlags::TakeBlocks(bool groups_are_flagged) {
  const uint32_t block_count = group_count_ * (kGroupColumns / kBlockColumns);
  uint8_t* masks = masks_.Reserve(block_count);
  uint32_t* blocks = lists_.Reserve(block_count + group_count_ + kLanes);
  const uint32_t* end =
      groups_are_flagged
          ? TakeFlaggedGroups(group_count_, flags_, masks, blocks + block_count, blocks)
          : TakeAllGroups(group_count_, flags_.of_columns, masks, blocks);
  return {blocks, end, masks};
}

int64_t ColumnFlags::TakeColumns(bool groups_are_flagged, int32_t first_col, int32_t* cols) {
  const Flags flags = flags_;
  int64_t count = 0;
  for (uint32_t group = 0, end = group_count_; group < end; ++group) {
    if (groups_are_flagged && !std::exchange(flags.of_groups[group], 0)) continue;
    for (uint32_t col = group * kGroupColumns; GroupOf(col) == group; col += kBlockColumns) {
      uint64_t block;
      std::memcpy(&block, flags.of_columns + col, sizeof(block));
      if (block == 0) continue;
      for (uint32_t i = col; i < col + kBlockColumns; ++i) {
        cols[count] = first_col + i;
        count += std::exchange(flags.of_columns[i], 0) != 0;
      }
    }
  }
  return count;
}

}  // namespace tf_csr_ops::cpu
