#pragma once

#include "tf_csr_ops/cc/core/csr.h"
#include "tf_csr_ops/cc/core/cuda/device.h"

namespace tf_csr_ops::cuda {

SortedEntries SortByColumn(const Device& device, const Csr& m, RowGroups groups);

}  // namespace tf_csr_ops::cuda
