#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/device/cpu/device.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/accumulators/dense_accumulator.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/accumulators/hash_accumulator.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/accumulators/rank_accumulator.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/accumulators/sorting_accumulator.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/chunk_buffer.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/row_chunks.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/row_policy.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/scaled_row_loader.h"
#include "tf_csr_ops/cc/core/spgemm/spgemm.h"

namespace tf_csr_ops::cpu {

// One thread's means of forming rows, and the choice between them. The operands' values have type
// S, which is a type of sums.
template <typename S>
class RowFormer {
 public:
  // `whole` is the Total of the product's chunks.
  RowFormer(const Device& device, const Product& product, const Chunk& whole);

  // Appends the chunk's entries to the buffer, and writes its size after each row to `row_ends`,
  // which is indexed by tall row.
  void Form(const Chunk& chunk, ChunkBuffer<S>& buffer, int64_t* row_ends);

  // Appends one whole row.
  void Form(const ScaledRows<S>& b_rows, ChunkBuffer<S>& buffer) {
    FormRow(b_rows, b_masks_.get(), buffer);
  }

  // Adds the rows that it has formed so far.
  void AddTo(RowTally& tally) const;

 private:
  // How many rows went each way.
  struct RowCounts {
    int64_t copied, short_sorted, dense, dense_by_blocks, rank, sorted, hash, windows;
  };

  void FormRun(const RowRun& run, ChunkBuffer<S>& buffer, int64_t* row_ends);
  void FormBundle(const RowRun& run, int32_t begin, int32_t end, ChunkBuffer<S>& buffer,
                  int64_t* row_ends);
  void FormRow(const ScaledRows<S>& b_rows, const uint8_t* b_masks, ChunkBuffer<S>& buffer);

  ProductPattern pattern_;
  RowPolicy policy_;
  Array<const uint8_t> b_masks_;
  ScaledRowLoader<S> loader_;
  SortingAccumulator<S> sorting_;
  DenseAccumulator<S> dense_;
  RankAccumulator<S> rank_;
  HashAccumulator<S> hash_;
  RowCounts counts_{};
};

}  // namespace tf_csr_ops::cpu
