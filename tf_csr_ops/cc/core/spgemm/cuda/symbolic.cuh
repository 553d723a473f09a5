#pragma once

#include <cstdint>
#include <optional>

#include "tf_csr_ops/cc/core/device/cuda/device.h"
#include "tf_csr_ops/cc/core/format/validate.h"
#include "tf_csr_ops/cc/core/spgemm/cuda/hub_rows.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/row_bins.cuh"
#include "tf_csr_ops/cc/core/spgemm/product.h"

namespace tf_csr_ops::cuda {

enum class SymbolicOutcome { kDone = 0, kOperandsUnfit, kTooManyTerms };

// A product whose rows are symbolic, and sorted into bins for filling.
struct SymbolicResult {
  SymbolicOutcome outcome;  // The rest holds only for kDone.
  int64_t nnz;
  RowBins bins;
  std::optional<HubRows> hubs;  // They are in no bin.
  Array<std::byte> storage;     // Under both.
};

struct SymbolicOptions {
  // If the operands' validation is still under way, its two Findings on the GPU. Unless they turn
  // out clean, no index is followed.
  const Findings* pending = nullptr;
  // The count is given up if the heavy rows have more terms than this.
  uint64_t max_heavy_terms = UINT64_MAX;
  bool split_hubs = true;
};

// Writes the result's row pointers, and waits for the stream once, unless there are hubs.
SymbolicResult RunSymbolicPhase(const Device& device, const Product& product,
                                const SymbolicOptions& options, int64_t* row_pointers);

// Changes the rows that are to be filled to [begin, end).
void BinSlab(const Device& device, DType dtype, const int64_t* row_pointers, int32_t begin,
             int32_t end, const RowBins& bins);

}  // namespace tf_csr_ops::cuda
