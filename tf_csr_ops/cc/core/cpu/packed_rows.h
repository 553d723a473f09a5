#pragma once

#include <cstdint>
#include <optional>

#include "tf_csr_ops/cc/core/cpu/device.h"
#include "tf_csr_ops/cc/core/csr.h"

namespace tf_csr_ops::cpu {

inline constexpr int kWordBits = 64;

// Where a column's bit is in a bitmap.
inline uint32_t WordOf(uint32_t col) { return col / kWordBits; }
inline uint64_t MaskOf(uint32_t col) { return uint64_t{1} << col % kWordBits; }

// The pattern of a canonical matrix as the nonzero words of each row's bitmap. Where columns
// cluster, one OR then marks many of them.
struct PackedRows {
  Array<int64_t> row_pointers;
  Array<uint32_t> words;
  Array<uint64_t> masks;
};

// Nothing, if packing would not save its own cost in a product of this much `work`.
std::optional<PackedRows> PackRows(const Device& device, const Csr& m, int64_t work);

}  // namespace tf_csr_ops::cpu
