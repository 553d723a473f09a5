#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/csr.h"
#include "tf_csr_ops/cc/core/device/cpu/device.h"

namespace tf_csr_ops::cpu {

// For each row of a canonical matrix, the masks of the blocks that it has entries in. They start at
// the index of the row's first entry, so they need no pointers of their own. Where columns cluster,
// one vector operation then adds a whole block.
// It needs AVX2.
Array<const uint8_t> BlockMasks(const Device& device, const Csr& m);

// How much the columns cluster, from a sample: between 1 and about kBlockColumns.
double EntriesPerBlock(const Csr& m);

}  // namespace tf_csr_ops::cpu
