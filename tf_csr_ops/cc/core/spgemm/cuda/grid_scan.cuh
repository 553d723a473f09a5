// A prefix sum within one launch, so that a kernel can do other work on the same elements.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

#include "tf_csr_ops/cc/core/device/cuda/launch.cuh"

namespace tf_csr_ops::cuda {

// An inclusive scan, in place, of fewer than 2^31 values that are not negative. Each block sums a
// run of them and publishes that sum. In Finish it waits for the sums of all earlier runs, and
// scans its own run. Between the two, the kernel is free to read the values of [begin, end).
class GridScan {
 public:
  // Every block reads the sums of all before it, so more blocks would wait longer. Fewer would not
  // fill a large GPU.
  static constexpr int kMaxBlocks = 768;

  // It is in global memory, and starts as zeros.
  struct State {
    uint32_t started;                        // The number of blocks that have taken a run.
    volatile int64_t published[kMaxBlocks];  // Each run's sum plus 1, or 0 until it is known.
  };

  static Grid GridFor(int64_t count) {
    return {std::min<int64_t>(CeilDiv<int64_t>(count, kBlockSize), kMaxBlocks)};
  }

  // Takes a run and publishes its sum. All threads of the block must call this, and then Finish.
  __device__ GridScan(State* state, int64_t* values, int64_t count)
      : state_(state), values_(values) {
    using Reduce = cub::BlockReduce<int64_t, kBlockSize>;
    __shared__ Reduce::TempStorage storage;
    __shared__ uint32_t ticket;
    // Runs go to blocks in the order in which they start. So no block waits for one that has not
    // started, which could be a deadlock.
    if (threadIdx.x == 0) ticket = atomicAdd(&state->started, 1);
    __syncthreads();
    run_ = ticket;
    const int64_t size = RoundUp<uint32_t>(CeilDiv<uint32_t>(count, gridDim.x), kBlockSize);
    begin_ = run_ * size;
    end_ = min(begin_ + size, count);

    int64_t sum = 0;
#pragma unroll 4
    for (int64_t i = begin_ + threadIdx.x; i < end_; i += kBlockSize) sum += values[i];
    sum = Reduce(storage).Sum(sum);
    if (threadIdx.x == 0) state->published[run_] = sum + 1;
  }

  __device__ int64_t begin() const { return begin_; }
  __device__ int64_t end() const { return end_; }

  // Replaces the run's values by their prefix sums. Before that, one thread of the grid calls
  // take_total with the sum of all.
  template <typename TakeTotal>
  __device__ void Finish(TakeTotal take_total) const {
    using Scan = cub::BlockScan<int64_t, kBlockSize, cub::BLOCK_SCAN_WARP_SCANS>;
    constexpr int kPerThread = 4;
    __shared__ Scan::TempStorage storage;
    int64_t earlier = 0, carry;
    for (uint32_t other = threadIdx.x; other < run_; other += kBlockSize) {
      int64_t published;
      while ((published = state_->published[other]) == 0) continue;
      earlier += published - 1;
    }
    Scan(storage).InclusiveSum(earlier, earlier, carry);
    if (threadIdx.x == 0 && run_ == gridDim.x - 1) take_total(carry + state_->published[run_] - 1);
    for (int64_t first = begin_; first < end_; first += kBlockSize * kPerThread) {
      const int64_t own = first + threadIdx.x * kPerThread;
      int64_t sums[kPerThread], added;
#pragma unroll
      for (int i = 0; i < kPerThread; ++i) sums[i] = own + i < end_ ? values_[own + i] : 0;
      __syncthreads();
      Scan(storage).InclusiveSum(sums, sums, added);
#pragma unroll
      for (int i = 0; i < kPerThread; ++i) {
        if (own + i < end_) values_[own + i] = carry + sums[i];
      }
      carry += added;
    }
  }

 private:
  State* state_;
  int64_t* values_;
  uint32_t run_;
  int64_t begin_, end_;
};

}  // namespace tf_csr_ops::cuda
