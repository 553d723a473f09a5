#pragma once

#include "tf_csr_ops/cc/core/cpu/device.h"
#include "tf_csr_ops/cc/core/csr.h"

namespace tf_csr_ops::cpu {

SortedEntries SortByColumn(const Device& device, const Csr& m, RowGroups groups);

}  // namespace tf_csr_ops::cpu
