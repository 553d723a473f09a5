#pragma once

#include "tf_csr_ops/cc/core/base/csr.h"
#include "tf_csr_ops/cc/core/device/cpu/device.h"

namespace tf_csr_ops::cpu {

SortedEntries SortByColumn(const Device& device, const Csr& m, RowGroups groups);

}  // namespace tf_csr_ops::cpu
