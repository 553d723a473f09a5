// The symbolic phase: finds the size of each row of a product from the patterns of its operands,
// and plans the numeric phase. It reads no values, so it is the same for all dtypes and semirings.
#pragma once

#include <cstdint>
#include <optional>

#include "tf_csr_ops/cc/core/device/cuda/device.h"
#include "tf_csr_ops/cc/core/format/validate.h"
#include "tf_csr_ops/cc/core/spgemm/cuda/hub_rows.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/row_bins.cuh"
#include "tf_csr_ops/cc/core/spgemm/product.h"

namespace tf_csr_ops::cuda {

enum class SymbolicOutcome {
  kDone = 0,
  kOperandsUnfit,  // The pending validation found a fault, or a row that is not canonical.
  kTooManyTerms,   // The heavy rows have more than `max_heavy_terms`.
};

// What the symbolic phase hands to the numeric phase, beside the row pointers.
struct SymbolicResult {
  SymbolicOutcome outcome;  // The other members are set only if this is kDone.
  int64_t nnz;
  RowBins bins;                 // The rows, as planned for the numeric phase.
  bool has_long_rows;           // If not, the numeric phase needs less shared memory.
  std::optional<HubRows> hubs;  // Set if there are any. They are in no bin.
  Array<std::byte> storage;     // Owns the memory that `bins` and `hubs` point to.
};

struct SymbolicOptions {
  // If the operands' validation is still under way, its two Findings on the GPU. The kernels read
  // those first, and follow no index unless both are clean.
  const Findings* pending = nullptr;
  // The phase gives up if the heavy rows (see HubSearch) together have more terms than this.
  uint64_t max_heavy_terms = UINT64_MAX;
  // If false, a row that would be a hub is formed by one team, like any other long row.
  bool split_hubs = true;
};

// Writes the result's row pointers. It waits for the stream once, and twice more if there are hubs.
SymbolicResult RunSymbolicPhase(const Device& device, const Product& product,
                                const SymbolicOptions& options, int64_t* row_pointers);

// Empties the bins and lists only the rows [begin, end) in them, for the next numeric phase.
void BinSlab(const Device& device, DType dtype, const int64_t* row_pointers, int32_t begin,
             int32_t end, const RowBins& bins);

}  // namespace tf_csr_ops::cuda
