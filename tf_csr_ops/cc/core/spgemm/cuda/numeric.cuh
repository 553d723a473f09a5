// The numeric phase: forms the columns and values of a product whose row pointers are known.
#pragma once

#include "tf_csr_ops/cc/core/device/cuda/device.h"
#include "tf_csr_ops/cc/core/spgemm/cuda/symbolic.cuh"
#include "tf_csr_ops/cc/core/spgemm/product.h"
#include "tf_csr_ops/cc/core/spgemm/spgemm.h"

namespace tf_csr_ops::cuda {

// Writes the rows in `symbolic.bins`, and the hubs, to `entries`. It does not wait for the stream.
// Of the options it reads only the semiring and `deterministic`.
void RunNumericPhase(const Device& device, const Product& product, const SymbolicResult& symbolic,
                     const SpgemmOptions& options, const int64_t* row_pointers,
                     ResultEntries entries);

}  // namespace tf_csr_ops::cuda
