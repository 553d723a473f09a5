// The dense accumulator's record of which columns a row has touched.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/device/cpu/scratch.h"

namespace tf_csr_ops::cpu {

// A *column block* is 8 aligned columns, and a *column group* is 64. A *block mask* has a bit for
// each column of a block.
inline constexpr uint32_t kBlockColumns = 8, kGroupColumns = 64;

inline uint32_t BlockOf(uint32_t col) { return col / kBlockColumns; }
inline uint32_t GroupOf(uint32_t col) { return col / kGroupColumns; }

// A flag of one byte for each column of the span. Reading them gives the row's columns in order,
// with no sort. Unlike a bit, a byte is set by a plain store, which waits for no earlier one. Where
// the span is mostly empty, the caller also flags each column group, so that the search can skip
// the gaps. Columns, blocks and groups are all numbered from the span's first group.
class ColumnFlags {
 public:
  static constexpr uint8_t kSet = 0xff;  // The search reads a flag's sign bit.

  struct Flags {
    uint8_t *of_columns, *of_groups;
  };

  struct Blocks {
    const uint32_t* begin() const { return first; }
    const uint32_t* end() const { return last; }

    const uint32_t *first, *last;  // The blocks that have a flagged column, in ascending order.
    const uint8_t* masks;          // Indexed by block.
  };

  explicit ColumnFlags(const Allocator& allocator)
      : columns_(allocator), groups_(allocator), masks_(allocator), lists_(allocator) {}

  // Gives flags that are all clear, for a span of this many groups.
  Flags Reset(uint32_t groups) {
    group_count_ = groups;
    flags_ = {columns_.Reserve(groups * kGroupColumns), groups_.Reserve(groups + kPadding)};
    return flags_;
  }

  // Each of these reads the flags and clears them. TakeBlocks needs AVX2. TakeColumns writes the
  // flagged columns, plus `first_col`, to `cols` and returns their number. It may write one more.
  Blocks TakeBlocks(bool groups_are_flagged);
  int64_t TakeColumns(bool groups_are_flagged, int32_t first_col, int32_t* cols);

 private:
  static constexpr uint32_t kPadding = 32;  // The groups' flags are read a whole vector at a time.

  Scratch<uint8_t> columns_, groups_, masks_;
  Scratch<uint32_t> lists_;  // The flagged blocks, and after them the flagged groups.
  Flags flags_{};
  uint32_t group_count_ = 0;
};

}  // namespace tf_csr_ops::cpu
