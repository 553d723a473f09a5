// How many threads a row gets, and which accumulator.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/host_device.h"
#include "tf_csr_ops/cc/core/spgemm/cuda/short_rows/group.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/team_memory.cuh"
#include "tf_csr_ops/cc/core/spgemm/product.h"

namespace tf_csr_ops::cuda {

// Rows are sorted into *bins* by their number of threads. Short rows take 2^bin lanes of a warp.
// Long rows take a team of 2^(bin - kFirstTeamBin) warps.
inline constexpr int kFirstTeamBin = 6, kBinCount = 12, kNoBin = kBinCount;

__device__ inline bool IsLong(int bin) { return kFirstTeamBin <= bin && bin < kBinCount; }

__device__ inline int BinOfTeam(int warps) { return kFirstTeamBin + CeilLog2(warps); }

enum class AccumulatorKind : int32_t { kCopy, kDense, kBitmap, kHash };

// What is kept of a long row.
struct alignas(16) RowProfile {
  ColumnRange span;
  int32_t terms;  // Saturated.
  AccumulatorKind accumulator;

  TF_CSR_HOST_DEVICE int32_t words() const { return (span.size() - 1u) / 32 + 1; }
  __device__ int32_t max_entries() const { return min(terms, span.size()); }

  // Whether `memory` holds the whole row by this accumulator. If not, it is formed window by
  // window.

  __device__ bool FitsSymbolic(AccumulatorKind by, TeamMemory memory) const {
    return by == AccumulatorKind::kBitmap ? span.size() <= memory.symbolic_bitmap_columns()
                                          : max_entries() <= memory.hash_entries();
  }

  __device__ bool FitsNumeric(AccumulatorKind by, int entries, TeamMemory memory) const {
    if (by == AccumulatorKind::kDense) return span.size() <= memory.dense_columns();
    if (by == AccumulatorKind::kBitmap) return entries <= memory.bitmap_entries(words());
    return by == AccumulatorKind::kCopy || entries <= memory.hash_entries();
  }
};

// The bin that a row's work asks for. What its accumulator must hold may raise that of a long one.
__device__ inline int BinForWork(int64_t terms, int64_t a_entries) {
  // Past this a lone warp would hold up the end of a small product.
  constexpr int kTermsPerWarp = 4096;
  // An entry of A waits for two loads in a row, and a burst of terms for one.
  constexpr int kTermsPerAEntry = 8;
  if (terms == 0) return kNoBin;
  const uint64_t lanes = max(CeilDiv<uint64_t>(terms, short_rows::kTermsPerLane),
                             CeilDiv<uint64_t>(a_entries, short_rows::kAEntriesPerLane));
  if (lanes <= kWarpSize) return CeilLog2(lanes);
  const auto warps = CeilDiv<uint64_t>(terms + kTermsPerAEntry * a_entries, kTermsPerWarp);
  return BinOfTeam(min(warps, uint64_t{kMaxWarpsPerBlock}));
}

// Prices each accumulator in the smallest team that holds the row, and takes the cheapest. Prices
// are in instructions of a warp. Each plan sets the row's accumulator and returns its bin.
class RowPlanner {
 public:
  __device__ RowPlanner(BlockLayout layout, int bin_for_work)
      : layout_(layout),
        least_warps_(min(1 << (bin_for_work - kFirstTeamBin), layout.warps)),
        warps_(layout.warps) {}

  __device__ int PlanSymbolic(RowProfile& row) {
    const float terms = row.terms;
    const auto fits = [&](AccumulatorKind by, TeamMemory memory) {
      return row.FitsSymbolic(by, memory);
    };
    Offer(AccumulatorKind::kBitmap, 0.1f * row.words() + 0.6f * terms, fits);
    Offer(AccumulatorKind::kHash, 1.2f * terms, fits);
    return Choose(row);
  }

  __device__ int PlanNumeric(RowProfile& row, int entries) {
    if (row.accumulator == AccumulatorKind::kCopy) return BinOfTeam(least_warps_);
    const float terms = row.terms;
    const auto fits = [&](AccumulatorKind by, TeamMemory memory) {
      return row.FitsNumeric(by, entries, memory);
    };
    Offer(AccumulatorKind::kDense, 0.6f * row.span.size() + 0.9f * terms, fits);
    Offer(AccumulatorKind::kBitmap, 0.3f * row.words() + 1.7f * terms + 0.3f * entries, fits);
    Offer(AccumulatorKind::kHash, 1.2f * terms + 4.f * entries, fits);
    return Choose(row);
  }

 private:
  static constexpr float kPricePerWarp = 300, kUnaffordable = 1e30f;

  template <typename Fits>
  __device__ void Offer(AccumulatorKind accumulator, float price, Fits fits) {
    if (price >= price_) return;
    int warps = least_warps_;
    for (; !fits(accumulator, layout_.MemoryOf(warps)); warps *= 2) {
      if (warps == layout_.warps) return;
    }
    price += kPricePerWarp * warps;
    if (price >= price_) return;
    price_ = price;
    accumulator_ = accumulator;
    warps_ = warps;
  }

  __device__ int Choose(RowProfile& row) const {
    // What no team holds is formed window by window, where a hash table must search for each.
    constexpr int kMaxWordsPerTerm = 16;
    const bool is_crowded = row.words() / kMaxWordsPerTerm <= row.terms;
    row.accumulator = price_ < kUnaffordable ? accumulator_
                      : is_crowded           ? AccumulatorKind::kBitmap
                                             : AccumulatorKind::kHash;
    return BinOfTeam(warps_);
  }

  BlockLayout layout_;
  int least_warps_, warps_;
  float price_ = kUnaffordable;
  AccumulatorKind accumulator_{};
};

}  // namespace tf_csr_ops::cuda
