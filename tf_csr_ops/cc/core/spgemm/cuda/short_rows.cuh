// The short-row kernel: forms the rows of C = A B whose terms all fit in a warp's registers.
//
// Row i of C has one term, A[i, k] times B[k, j], for each entry (i, k) of A and each entry (k, j)
// in row k of B. The terms that have the same column j must be summed into one entry of C.
//
// Which rows it gets. A row of C is *short* if it has 1 to 256 terms and its row of A has at most
// 128 entries. It gets a group of 1, 2, 4, 8, 16 or 32 lanes: the smallest that leaves each lane at
// most 8 terms and 4 entries of A (BinForWork in row_plan.cuh). All groups of a warp have the same
// size, so a warp forms from 1 to 32 rows at once.
//
// Who calls it. It has no launch of its own. The warps of RowsKernel (row_pass.cuh) turn to the
// short rows once no long ones are left, and they do so in both phases:
//
//   SymbolicPass::RunShort (symbolic.cu) calls ShortRows::Symbolic for the size of each row.
//   NumericPass::RunShort (numeric.cu) calls ShortRows::Numeric for its columns and values.
//
// one_pass/sorted_rows.cuh takes the same steps, for a product that has only such rows.
//
// How it works. The algorithm is known as expand, sort, compress. Each step has a file in
// short_rows/. This example has 2 lanes, and 4 terms for each in place of 8. It writes an entry or
// a term as column:value.
//
//   row i of A     1:10  4:2
//   row 1 of B     0:1   3:2   5:3   8:4
//   row 4 of B     2:1   5:2   7:3
//
// 1. Expand. Each entry of A scales a row of B, which gives the terms 0:10 3:20 5:30 8:40 and
//    2:2 5:4 7:6. They are dealt to the lanes in turn. Registers that are left over are padded
//    with the last term's column and the semiring's identity (here 0). That adds no entry, and
//    changes no sum except in the sign of a zero.
//
//      lane 0:  0:10  5:30  2:2   7:6        lane 1:  3:20  8:40  5:4   7:0
//
// 2. Sort. A bitonic network sorts the group's terms by column. Terms of one column now form a
//    run, which may cross from one lane into the next, as that of column 5 does.
//
//      lane 0:  0:10  2:2   3:20  5:30       lane 1:  5:4   7:6   7:0   8:40
//
// 3. Compress. Each run is reduced into its last term. These are the row's six entries.
//
//      lane 0:  0:10  2:2   3:20  -          lane 1:  5:34  -     7:6   8:40
//
// 4. Write. The warp packs the entries of all its rows into shared memory, and copies them to C
//    with neighbouring lanes writing neighbouring entries.
//
// The symbolic phase needs only the number of distinct columns, so it reads no values. It expands
// the columns, inserts them into a hash table, and counts those that were new.
//
// Why this way. Sorting both merges the terms and puts the row in order, at a cost that does not
// depend on the span. Terms of one column stay in the order of their numbers, and are added in a
// tree that depends only on the row. So the result does not depend on which warp or group gets the
// row, and is the same on every run, whether or not determinism was asked for.
#pragma once

#include <cstddef>
#include <cstdint>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/base/scalar.h"
#include "tf_csr_ops/cc/core/device/cuda/team.cuh"
#include "tf_csr_ops/cc/core/device/cuda/warp.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/accumulators/bitonic_sort.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/accumulators/column_table.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/short_rows/compress.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/short_rows/expand.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/short_rows/group.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/short_rows/sort.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/short_rows/write.cuh"
#include "tf_csr_ops/cc/core/spgemm/product.h"

namespace tf_csr_ops::cuda {
namespace short_rows {

// The rows of one warp. Each lane holds an instance that describes the row of its own group. Every
// group must have a row, and all 32 lanes must make each call together.
class ShortRows {
 public:
  // The least shared memory that a warp needs. `sum_bytes` is the size of one sum, or 0 in the
  // symbolic phase.
  static constexpr int SharedBytesPerWarp(int sum_bytes) {
    // The symbolic phase can do with half its hash table. A GPU with 64 KB then runs 16 warps
    // instead of 8, which gains more than the longer searches lose.
    if (sum_bytes == 0) return kWholeTableBytes / 2;
    // The steps use the same memory one after another. The sort needs less than the write.
    const int to_expand = Expansion::SharedBytes(sum_bytes),
              to_write = SharedBytesToWrite(sum_bytes);
    return to_expand > to_write ? to_expand : to_write;
  }

  // Groups have 2^log_lanes lanes. `shared` is this warp's shared memory.
  __device__ ShortRows(int log_lanes, RowFactors factors, std::byte* shared, int shared_bytes)
      : group_(log_lanes), factors_(factors), shared_(shared), shared_bytes_(shared_bytes) {}

  __device__ bool leads_group() const { return group_.is_leader(); }

  // Returns the number of entries in the group's row.
  __device__ int Symbolic(const ProductPattern& pattern) const {
    PerLane<int32_t> cols;
    Expansion(group_, factors_, shared_).Columns(pattern, cols);
    return group_.Total(InsertIntoTable(cols));
  }

  // Writes the group's row to `entries` of the result.
  template <typename T, typename Semiring>
  __device__ void Numeric(const ProductView<T, Semiring>& view, const ResultView<T>& result,
                          EntryRange entries) const {
    PerLane<int32_t> cols;
    PerLane<Sum<T>> values;
    Expansion(group_, factors_, shared_).Terms(view, cols, values);
    SortByColumn(group_, view.cols(), shared_, cols, values);
    const unsigned run_ends = FindRunEnds(group_, cols);
    TF_CSR_ASSERT(group_.Total(__popc(run_ends)) == entries.size());
    ReduceRuns<Semiring>(group_, run_ends, values);
    WriteRunEnds(group_, shared_, run_ends, cols, values, result, entries.begin);
  }

 private:
  static constexpr int kTableSlotsPerLane = ColumnTable::kSlotsPerEntry * kTermsPerLane;
  static constexpr int kWholeTableBytes = kWarpSize * kTableSlotsPerLane * sizeof(int32_t);

  // Gives each group an empty hash table, and returns how many columns this lane was the first to
  // insert into it.
  __device__ int InsertIntoTable(const PerLane<int32_t>& cols) const {
    auto* keys = reinterpret_cast<int32_t*>(shared_);
    const int lane_slots =
        shared_bytes_ >= kWholeTableBytes ? kTableSlotsPerLane : kTableSlotsPerLane / 2;
    Team(1).Fill(keys, kWarpSize * lane_slots, kNoColumn);
    __syncwarp();
    const ColumnTable table(keys + group_.first_lane() * lane_slots, group_.lanes() * lane_slots);
    PerLane<int> slots;
    const int inserted = table.Insert(cols, slots);
    __syncwarp();
    return inserted;
  }

  Group group_;
  RowFactors factors_;  // The group's row of A, and where its member of B starts.
  std::byte* shared_;
  int shared_bytes_;
};

}  // namespace short_rows

using short_rows::ShortRows;

}  // namespace tf_csr_ops::cuda
