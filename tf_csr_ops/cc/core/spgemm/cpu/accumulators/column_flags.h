#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/device/cpu/scratch.h"

namespace tf_csr_ops::cpu {

// *Blocks* and *groups* are aligned runs of columns. A block's *mask* has a bit for each column.
inline constexpr uint32_t kBlockColumns = 8, kGroupColumns = 64;

inline uint32_t BlockOf(uint32_t col) { return col / kBlockColumns; }
inline uint32_t GroupOf(uint32_t col) { return col / kGroupColumns; }

// The columns of one row as a byte for each column of its span, which yields them in order with no
// sort. Unlike a bit, a byte is set by one store that waits for no other. Where the span is mostly
// empty, a flag for each group as well lets the search skip the gaps.
class ColumnFlags {
 public:
  static constexpr uint8_t kSet = 0xff;

  struct Flags {
    uint8_t *of_columns, *of_groups;
  };

  struct Blocks {
    const uint32_t* begin() const { return first; }
    const uint32_t* end() const { return last; }

    const uint32_t *first, *last;  // Those with a flagged column, ascending.
    const uint8_t* masks;          // By block.
  };

  explicit ColumnFlags(const Allocator& allocator)
      : columns_(allocator), groups_(allocator), masks_(allocator), lists_(allocator) {}

  // Gives flags that are all clear, for a span of this many groups.
  Flags Reset(uint32_t groups) {
    group_count_ = groups;
    flags_ = {columns_.Reserve(groups * kGroupColumns), groups_.Reserve(groups + kPadding)};
    return flags_;
  }

  // These read the flags and clear them. The first needs AVX2.
  Blocks TakeBlocks(bool groups_are_flagged);
  int64_t TakeColumns(bool groups_are_flagged, int32_t first_col, int32_t* cols);

 private:
  static constexpr uint32_t kPadding = 32;  // A vector.

  Scratch<uint8_t> columns_, groups_, masks_;
  Scratch<uint32_t> lists_;
  Flags flags_{};
  uint32_t group_count_ = 0;
};

}  // namespace tf_csr_ops::cpu
