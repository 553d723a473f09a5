// Row analysis: the first look at each row of a product. It finds the row's number of terms and,
// for a long row, its span. It reads the row of A, but only the two ends of each row of B.
#pragma once

#include <algorithm>
#include <climits>
#include <cstdint>

#include "tf_csr_ops/cc/core/device/cuda/launch.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/row_plan.cuh"
#include "tf_csr_ops/cc/core/spgemm/product.h"

namespace tf_csr_ops::cuda {

// The host builds it and passes it to the kernel. Every row gets a group of the same number of
// lanes, which suits the average row. A row of A that is much longer is deferred until the groups
// are done, and then read by a whole warp.
class RowAnalysis {
 public:
  RowAnalysis(const Device& device, const Product& product) : pattern_(product) {
    // A lane's share of an average row of A. With more, each lane waits for more loads in turn.
    // With fewer, more of the time goes into merging the lanes' results.
    constexpr int kEntriesPerLane = 6;
    // A small product gets more lanes for each row, until the GPU has this many threads at work.
    constexpr int kThreadsPerMultiprocessor = 1024;
    const double a_row = MeanRowSize(product.a);
    const double lanes_to_fill_gpu =
        1.0 * device.multiprocessors() * kThreadsPerMultiprocessor / pattern_.tall_rows();
    const double lanes =
        std::min<double>(std::max(a_row / kEntriesPerLane, lanes_to_fill_gpu), kWarpSize);
    log_lanes_ = CeilLog2(lanes);
    expects_short_rows_ = a_row * MeanRowSize(product.b) < short_rows::kTermsPerWarp / 2;
  }

  Grid grid() const { return {CeilDiv<int64_t>(pattern_.tall_rows(), kBlockSize >> log_lanes_)}; }

  // The tall row of the calling thread's group. The last block may have groups without one.
  __device__ int64_t row() const { return GridThread() >> log_lanes_; }
  __device__ bool has_row() const { return row() < pattern_.tall_rows(); }
  __device__ bool leads_row() const { return has_row() && lane() == 0; }
  __device__ RowFactors factors() const {
    return has_row() ? pattern_.Factors(row()) : RowFactors{};
  }

  // All threads of the block must call it, each with the factors of its own row. The span of a
  // short row may be left unset.
  __device__ RowSummary Summarize(const RowFactors& own) const {
    __shared__ int deferred_count;
    __shared__ int32_t deferred_rows[kBlockSize];
    __shared__ int64_t terms[kBlockSize];
    __shared__ ColumnRange spans[kBlockSize];
    if (threadIdx.x == 0) deferred_count = 0;
    __syncthreads();
    const bool is_deferred = own.a.size() > kMaxEntriesPerLane << log_lanes_;
    if (is_deferred && leads_row()) {
      deferred_rows[atomicAdd(&deferred_count, 1)] = threadIdx.x >> log_lanes_;
    }
    RowSummary summary = SummarizeByLanes(is_deferred ? RowFactors{} : own);
    __syncthreads();
    if (deferred_count == 0) return summary;
    for (int i = WarpInBlock(); i < deferred_count; i += kBlockSize / kWarpSize) {
      const int row_in_block = deferred_rows[i];
      const RowSummary whole = SummarizeByWarp(pattern_.Factors(first_row() + row_in_block));
      if (Lane() == 0) {
        terms[row_in_block] = whole.terms;
        spans[row_in_block] = whole.span;
      }
    }
    __syncthreads();
    const int row_in_block = threadIdx.x >> log_lanes_;
    if (is_deferred) summary = {terms[row_in_block], spans[row_in_block]};
    return summary;
  }

 private:
  // A row with more is deferred. A higher limit lets one row hold up the other groups of its warp,
  // and a lower one gives whole warps to rows that cannot keep them busy.
  static constexpr int kMaxEntriesPerLane = 12;
  // Only a sample of a row of A is read if it has more than kMaxEntriesRead entries, and more than
  // one for every kColumnsPerEntry columns of the result. Reading longer rows would make the launch
  // wait for one warp. Skipping shorter or sparser ones would plan more rows on a guess.
  static constexpr int kMaxEntriesRead = 512, kColumnsPerEntry = 128;

  __device__ int32_t first_row() const { return blockIdx.x * (kBlockSize >> log_lanes_); }
  __device__ int lanes() const { return 1 << log_lanes_; }
  __device__ int lane() const { return threadIdx.x & (lanes() - 1); }

  // A group of `stride` lanes reads the row, this lane from its entry `first` on, and all get the
  // result. Loading more entries at once hides more latency, but wastes more loads on a short row.
  template <bool kWithSpan, int kEntriesAtOnce = 4>
  __device__ RowSummary SummarizeStrided(const RowFactors& row, int first, int stride) const {
    RowSummary summary;
    for (int64_t e = row.a.begin + first; e < row.a.end; e += kEntriesAtOnce * stride) {
      RowSummary parts[kEntriesAtOnce];
#pragma unroll
      for (int i = 0; i < kEntriesAtOnce; ++i) {
        // Past the end of the row a lane reads entry e again. Unlike a branch, that lets all the
        // loads start together.
        const bool is_own = e + i * stride < row.a.end;
        const int64_t entry = is_own ? e + i * stride : e;
        parts[i] = kWithSpan ? pattern_.Summarize(row, entry)
                             : RowSummary{pattern_.BRow(row, entry).size()};
        if (!is_own) parts[i].terms = 0;
      }
      for (const RowSummary& part : parts) summary.Merge(part);
    }
    return GroupReduce(summary, stride, Merged);
  }

  __device__ static RowSummary Merged(RowSummary summary, const RowSummary& other) {
    summary.Merge(other);
    return summary;
  }

  // The span costs two more scattered loads for each entry of A, and short rows do not need it. So
  // where most rows are short, a warp tries without, and starts again if it finds a long one.
  __device__ RowSummary SummarizeByLanes(const RowFactors& row) const {
    if (expects_short_rows_) {
      const RowSummary summary = SummarizeStrided<false>(row, lane(), lanes());
      if (!__any_sync(kAllLanes, IsLong(BinForWork(summary.terms, row.a.size())))) {
        return summary;
      }
    }
    return SummarizeStrided<true>(row, lane(), lanes());
  }

  // From evenly spaced entries, which a warp can load all at once.
  __device__ int64_t EstimateTerms(const RowFactors& row) const {
    constexpr int kPerLane = 8, kSamples = kPerLane * kWarpSize;
    RowSummary sample;
#pragma unroll
    for (int i = 0; i < kPerLane; ++i) {
      const int64_t entry = row.a.begin + row.a.size() * (i * kWarpSize + Lane()) / kSamples;
      sample.terms += pattern_.BRow(row, entry).size();
    }
    return GroupReduce(sample, kWarpSize, Merged).terms / float{kSamples} * row.a.size();
  }

  // A sampled row has enough work to pay for a bitmap of the whole width, so that is taken
  // as its span. Its terms are an estimate, but at least the width, so they still bound its size.
  __device__ RowSummary SummarizeByWarp(const RowFactors& row) const {
    const int32_t width = pattern_.cols();
    if (row.a.size() > kMaxEntriesRead && row.a.size() > width / kColumnsPerEntry) {
      return {max(EstimateTerms(row), int64_t{width}), {0, width}};
    }
    return SummarizeStrided<true, 8>(row, Lane(), kWarpSize);
  }

  ProductPattern pattern_;
  int log_lanes_;            // Each row has 2^log_lanes_ lanes.
  bool expects_short_rows_;  // Whether the average row is well within the limit of a short one.
};

}  // namespace tf_csr_ops::cuda
