// The hash function of the tables that both devices key by column.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/host_device.h"

namespace tf_csr_ops {

// 2^32 over the golden ratio, made odd.
inline constexpr uint32_t kGoldenRatio = 0x9e3779b1;

// Mixes a column's bits for a hash table, which takes the highest ones.
//
// One multiplication is not enough. It maps evenly spaced columns to evenly spaced slots, and at
// some spacings, such as a Fibonacci number, those all lie in a few crowded runs. Folding the high
// bits into the low ones between two multiplications leaves no such pattern.
TF_CSR_HOST_DEVICE inline uint32_t HashColumn(uint32_t col) {
  const uint32_t mixed = col * kGoldenRatio;
  return (mixed ^ mixed >> 15) * kGoldenRatio;
}

}  // namespace tf_csr_ops
