#pragma once

#include <cstdint>
#include <optional>

#include "tf_csr_ops/cc/core/device/cuda/device.h"
#include "tf_csr_ops/cc/core/format/validate.h"
#include "tf_csr_ops/cc/core/spgemm/cuda/hub_rows.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/row_bins.cuh"
#include "tf_csr_ops/cc/core/spgemm/product.h"

namespace tf_csr_ops::cuda {

enum class CountOutcome { kCounted = 0, kOperandsUnfit, kTooManyProducts };

// A product whose rows are counted, and sorted into tiers for filling.
struct CountedRows {
  CountOutcome outcome;  // The rest holds only for kCounted.
  int64_t nnz;
  TierLists lists;
  std::optional<HubRows> hubs;  // They are in no tier.
  Array<std::byte> storage;     // Under both.
};

struct CountOptions {
  // If the operands' validation is still under way, its two Findings on the GPU. Unless they turn
  // out clean, no index is followed.
  const Findings* pending = nullptr;
  // The count is given up if the heavy rows have more products than this.
  uint64_t max_heavy_products = UINT64_MAX;
  bool split_hubs = true;
};

// Writes the result's row pointers, and waits for the stream once, unless there are hubs.
CountedRows CountRows(const Device& device, const Product& product, const CountOptions& options,
                      int64_t* row_pointers);

// Changes the rows that are to be filled to [begin, end).
void ListOnly(const Device& device, DType dtype, const int64_t* row_pointers, int32_t begin,
              int32_t end, const TierLists& lists);

}  // namespace tf_csr_ops::cuda
