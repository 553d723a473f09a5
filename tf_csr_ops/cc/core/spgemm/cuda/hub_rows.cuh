// Rows so heavy that the GPU would stand idle while one block formed them. The whole grid shares
// each, with a bitmap and sums in global memory.
#pragma once

#include <cstdint>
#include <vector>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/device/cuda/device.h"
#include "tf_csr_ops/cc/core/spgemm/cuda/row_task.cuh"
#include "tf_csr_ops/cc/core/spgemm/product.h"
#include "tf_csr_ops/cc/core/spgemm/spgemm.h"

namespace tf_csr_ops::cuda {

struct Hub {
  RowProfile profile;
  RowFactors factors;
  int32_t row;
};

// Finds the few rows that have a large share of all heavy rows' terms. It starts as zeros.
struct HubSearch {
  static constexpr int kMaxHubs = 32;
  // A block forms fewer in the time of the further launches and the further wait.
  static constexpr int kMinTerms = 1 << 17;
  // Keeps the bitmap small beside the work.
  static constexpr int kMinTermsPerWord = 4;

  __device__ static bool IsHeavy(const RowProfile& row) { return row.terms >= kMinTerms / 8; }

  // All rows are weighed before any is tested.
  __device__ void Weigh(const RowProfile& row) {
    if (IsHeavy(row)) atomicAdd(&heavy_terms, row.terms);
  }

  __device__ bool IsHub(const RowProfile& row) const {
    return row.terms >= kMinTerms && row.terms / kMinTermsPerWord >= row.words() &&
           int64_t{row.terms} * kMaxHubs >= heavy_terms;
  }

  __device__ void Add(int32_t row, const RowTask& task, int32_t* count) {
    const int32_t index = atomicAdd(count, 1);
    TF_CSR_ASSERT(index < kMaxHubs);
    hubs[index] = {task.profile, task.factors, row};
  }

  unsigned long long heavy_terms;
  Hub hubs[kMaxHubs];
};

class HubRows {
 public:
  // Counts the hubs' entries, and makes room for them in `row_pointers`. Waits for the stream.
  // `hubs` is on the GPU, and must outlive this.
  HubRows(const Device& device, const Product& product, const Hub* hubs, int count,
          int64_t* row_pointers);

  int count() const { return bitmaps_.count; }
  int64_t nnz() const { return nnz_; }

  void Numeric(const Device& device, const Product& product, const SpgemmOptions& options,
               const int64_t* row_pointers, ResultEntries entries) const;

  // The hubs' bitmaps, one after another.
  struct Bitmaps {
    const Hub* hubs;
    int count;
    int64_t first_words[HubSearch::kMaxHubs + 1];
    unsigned* bits;
    int64_t* marks_before;  // The number of marks before each word, and of all.
  };

 private:
  Array<unsigned> bits_;
  Array<int64_t> marks_before_;
  Bitmaps bitmaps_;
  int64_t nnz_;
};

}  // namespace tf_csr_ops::cuda
