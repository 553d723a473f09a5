// The gathering SpMM for rows of much the same length, as meshes and stencils have.
//
// Each row gets one or more groups of lanes, which take its entries in turns. That needs no shared
// memory and no barrier. And neighbouring rows are summed at the same time, so a row of C that they
// share is mostly found in the L1 cache.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/spmm/cuda/gather_lane.cuh"
#include "tf_csr_ops/cc/core/spmm/cuda/poison.cuh"

namespace tf_csr_ops::cuda {

// Reduces the terms of a row's entries, which its `lanes` lanes share. Each of their groups gets
// the sums. The whole warp must call it.
template <typename Semiring, typename T, int kPackSize>
__device__ auto SumRow(const Gather<T, kPackSize>& gather, const GatherLane<T, kPackSize>& lane,
                       EntryRange entries, int lanes) {
  using Elements = Pack<T, kPackSize>;
  using Sums = Pack<Sum<T>, kPackSize>;
  // A lane starts the loads of this many entries before it uses the first. More hide more of the
  // memory's latency, but need more registers, and idle through more of a very short row.
  constexpr int kInFlight = sizeof(Elements) > 4 ? 4 : 8;
  const int stride = gather.groups.CountIn(lanes) * kInFlight;
  const int first = gather.groups.index() * kInFlight & (stride - 1);
  int64_t entry = entries.begin + first;
  const uint32_t last_col = gather.links.columns - 1;

  Sums sums;
  SetToIdentity<Semiring>(sums);
  if (entries.size() == 0) sums = SumsOfEmptyRow<Semiring, Sums>();
  // A bad column is clamped for its load, and found afterwards as the highest one. As an unsigned
  // number, a negative column is too high as well.
  uint32_t highest_col = 0;
#pragma unroll 1
  for (int left = entries.size() - first; left > 0; left -= stride, entry += stride) {
    const int32_t* cols = gather.links.cols + entry;
    const T* scales = gather.values + entry;
    uint32_t loaded_cols[kInFlight];
    T loaded_scales[kInFlight];
    Elements linked[kInFlight];
    // `i == 0` implies `i < left`, and is there to spare the first entry that test.
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      loaded_cols[i] = i == 0 || i < left ? cols[i] : 0;
      loaded_scales[i] = i == 0 || i < left ? scales[i] : T{};
    }
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      linked[i] = i == 0 || i < left ? lane.Load(min(loaded_cols[i], last_col)) : Elements{};
      highest_col = max(highest_col, loaded_cols[i]);
    }
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      // Past the last entry both factors are zero, which ordinary arithmetic can add untested.
      if (kIsPlusTimes<Semiring> || i < left) {
        ReduceScaled<Semiring>(sums, Sum<T>(loaded_scales[i]), linked[i]);
      }
    }
  }
  if (highest_col > last_col) sums = Poison<Sums>();
#pragma unroll 1
  for (int step = gather.groups.lanes(); step < lanes; step *= 2) {
    ReducePack<Semiring>(sums, ShuffleXor(sums, step));
  }
  return sums;
}

// Writes the block's share of the rows, as many at a time as it has lanes for. With bad row
// pointers, it reads none of them and writes poison.
template <typename Semiring, typename T, int kPackSize>
__device__ void SumEvenRows(const Gather<T, kPackSize>& gather,
                            const GatherLane<T, kPackSize>& lane, bool has_bad_pointers) {
  const int lanes = 1 << gather.row_shift;
  const int64_t* pointers = gather.links.row_pointers;
  const int64_t begin = int64_t{blockIdx.x} * gather.block_rows;
  if (begin >= gather.links.tall_rows) return;
  const uint32_t end = min(begin + gather.block_rows, int64_t{gather.links.tall_rows});
#pragma unroll 1
  for (uint32_t first = begin; first < end; first += GatherTuning::kThreads >> gather.row_shift) {
    // Lanes beyond the last row cannot leave, because the whole warp takes part in the shuffles.
    const uint32_t row = first + (threadIdx.x >> gather.row_shift);
    const bool reads = row < end && !has_bad_pointers;
    const EntryRange entries = reads ? EntryRange{pointers[row], pointers[row + 1]} : EntryRange{};
    const Links::Offsets offsets = lane.OffsetsOfRow(min(row, end - 1));
    auto sums = SumRow<Semiring>(gather, lane.From(offsets.c), entries, lanes);
    if (has_bad_pointers) sums = Poison<decltype(sums)>();
    const bool is_first_group = (Lane() & (lanes - 1)) < gather.groups.lanes();
    if (row < end && is_first_group) lane.Store(sums, offsets.r + row);
  }
}

}  // namespace tf_csr_ops::cuda
