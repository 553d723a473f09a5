// Tells the tests which path the rows of a product took.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/device/cuda/device.h"
#include "tf_csr_ops/cc/core/spgemm/cuda/symbolic.cuh"
#include "tf_csr_ops/cc/core/spgemm/spgemm.h"

namespace tf_csr_ops::cuda {

// Adds the plans of both phases to `tally`. It waits for the stream.
void TallyRows(const Device& device, const Product& product, const SymbolicResult& symbolic,
               const int64_t* row_pointers, RowTally& tally);

}  // namespace tf_csr_ops::cuda
