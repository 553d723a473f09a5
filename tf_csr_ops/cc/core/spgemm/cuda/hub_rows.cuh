// Hubs: rows so heavy that most of the GPU would stand idle while one block formed them. The whole
// grid shares each hub, with a bitmap of its span and its sums in global memory.
//
// The symbolic phase marks the hub's columns in the bitmap. The number of marks before a column is
// then its place in the row. The numeric phase reduces each term into the sum at that place.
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

// Picks the hubs during the symbolic phase. They are the few rows that each have a large share of
// the terms of all *heavy* rows, which are those with at least kMinTerms / 8. Where many rows are
// equally heavy, they fill the GPU as they are. It is in global memory, and starts as zeros.
struct HubSearch {
  // A hub has at least 1 / kMaxHubs of the heavy rows' terms, so there are no more than this many.
  // A higher limit would move rows to global memory that could have kept the GPU busy as they were.
  // A lower one would leave more of it idle.
  static constexpr int kMaxHubs = 32;
  // One block forms a smaller row in the time that the hubs' extra launches and waits take.
  static constexpr int kMinTerms = 1 << 17;
  // A sparser row is no hub, because clearing and scanning its bitmap would outweigh its terms.
  static constexpr int kMinTermsPerWord = 4;

  // The heavy rows are those that a hub is compared with. A lower bound would cost an atomic for
  // more rows in Weigh. A higher one would leave out work that keeps the GPU busy beside a hub.
  __device__ static bool IsHeavy(const RowProfile& row) { return row.terms >= kMinTerms / 8; }

  // The row analysis weighs all rows before the next kernel calls IsHub on any.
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

  unsigned long long heavy_terms;  // The terms of all heavy rows together.
  Hub hubs[kMaxHubs];
};

// The hubs of one product, and what their symbolic phase leaves for their numeric phase.
class HubRows {
 public:
  // Runs the hubs' symbolic phase, and waits for the stream. In `row_pointers` the hubs are still
  // empty, and it makes room for them there. `hubs` is on the GPU, and must outlive this object.
  HubRows(const Device& device, const Product& product, const Hub* hubs, int count,
          int64_t* row_pointers);

  int count() const { return bitmaps_.count; }
  int64_t nnz() const { return nnz_; }

  void Numeric(const Device& device, const Product& product, const SpgemmOptions& options,
               const int64_t* row_pointers, ResultEntries entries) const;

  // The hubs' bitmaps, one after another, as the kernels take them.
  struct Bitmaps {
    const Hub* hubs;
    int count;
    int64_t first_words[HubSearch::kMaxHubs + 1];  // Where each bitmap starts, and then the end.
    unsigned* bits;
    int64_t* marks_before;  // The number of marks before each word, and then of all.
  };

 private:
  // These two own the memory that `bitmaps_` points to.
  Array<unsigned> bits_;
  Array<int64_t> marks_before_;
  Bitmaps bitmaps_;
  int64_t nnz_;
};

}  // namespace tf_csr_ops::cuda
