// A summary of B's pattern by column blocks (see column_flags.h). Where B's columns cluster, it
// lets the dense accumulator reduce all the terms in a block with one vector operation.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/csr.h"
#include "tf_csr_ops/cc/core/device/cpu/device.h"

namespace tf_csr_ops::cpu {

// For each row of a canonical matrix, the block mask of each column block in which it has entries,
// in ascending order. A row has no more blocks than entries, so its masks start at the index of its
// first entry, and need no row pointers of their own. It needs AVX2.
Array<const uint8_t> BlockMasks(const Device& device, const Csr& m);

// How much the columns cluster: the mean number of entries in a column block that has any. It is
// taken from a sample, and lies between 1 and about kBlockColumns.
double EntriesPerBlock(const Csr& m);

}  // namespace tf_csr_ops::cpu
