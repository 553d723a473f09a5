// The rules that decide how many threads a row gets, and which accumulator.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/host_device.h"
#include "tf_csr_ops/cc/core/spgemm/cuda/short_rows/group.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/team_memory.cuh"
#include "tf_csr_ops/cc/core/spgemm/product.h"

namespace tf_csr_ops::cuda {

// Rows are sorted into row bins by their number of threads:
//
//   bins 0 to 5    *short* rows, on a group of 2^bin lanes of a warp
//   bins 6 to 11   *long* rows, on a team of 2^(bin - kFirstTeamBin) warps
//
// A row that needs no work in a phase, such as an empty one, is in kNoBin.
inline constexpr int kFirstTeamBin = 6, kBinCount = 12, kNoBin = kBinCount;

__device__ inline bool IsLong(int bin) { return kFirstTeamBin <= bin && bin < kBinCount; }

__device__ inline int BinOfTeam(int warps) { return kFirstTeamBin + CeilLog2(warps); }

// How a long row is formed. kCopy is for a single scaled row; the others are in accumulators/.
enum class AccumulatorKind : int32_t { kCopy, kDense, kBitmap, kHash };

// What the row analysis found out about a long row, and the accumulator for the coming phase.
struct alignas(16) RowProfile {
  ColumnRange span;
  int32_t terms;  // Capped at INT_MAX. An estimate, if the analysis only sampled the row.
  AccumulatorKind accumulator;

  // The size of a bitmap of the span, in words of 32 bits.
  TF_CSR_HOST_DEVICE int32_t words() const { return (span.size() - 1u) / 32 + 1; }
  __device__ int32_t max_entries() const { return min(terms, span.size()); }

  // These two say whether `memory` holds the whole row in the given accumulator. If it does not,
  // the row is formed window by window (see ForEachWindow).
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

// The bin that a row's amount of work asks for. RowPlanner may move a long row to a higher one,
// whose team has enough shared memory for its accumulator.
__device__ inline int BinForWork(int64_t terms, int64_t a_entries) {
  // A long row gets a warp for this many terms. With more, a lone warp would hold up the end of a
  // small product. With fewer, teams would be larger and spend more of their time at barriers.
  constexpr int kTermsPerTeamWarp = 4096;
  // An entry of A counts as this many terms, because it waits for two loads, one after the other,
  // while a whole burst of terms (see row_walk.cuh) waits for one. A lower weight would give too
  // few warps to a row that meets short rows of B, and a higher one too many.
  constexpr int kTermsPerAEntry = 8;
  if (terms == 0) return kNoBin;
  const uint64_t lanes = short_rows::LanesFor(terms, a_entries);
  if (lanes <= kWarpSize) return CeilLog2(lanes);
  const auto warps = CeilDiv<uint64_t>(terms + kTermsPerAEntry * a_entries, kTermsPerTeamWarp);
  return BinOfTeam(min(warps, uint64_t{kMaxWarpsPerBlock}));
}

// Plans one long row. It prices each accumulator in the smallest team that holds the row, and takes
// the cheapest. A price estimates the instructions that warps will issue, from the row's terms, its
// entries and its span. Only the ratios between prices matter: raising a coefficient sends the rows
// near a break-even to another accumulator, and never changes which entries a row has. Each Plan
// function sets the row's accumulator and returns its bin.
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

  // `entries` is the row's size, from the symbolic phase.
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
  // What each warp of a team costs, whatever the row. A higher price favours accumulators that fit
  // a small team, and a lower one favours those with less work for each term.
  static constexpr float kPricePerWarp = 300;
  static constexpr float kUnaffordable = 1e30f;

  // Keeps the accumulator if some team holds the row in it, and it is the cheapest so far.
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
    // A row that no team holds is formed window by window, by the whole block. A bitmap then pays
    // for every word of the span, and a hash table for searching the rows of B to size each window.
    // This is the ratio at which the one takes over from the other.
    constexpr int kMaxWordsPerTerm = 16;
    const bool is_crowded = row.words() / kMaxWordsPerTerm <= row.terms;
    row.accumulator = price_ < kUnaffordable ? accumulator_
                      : is_crowded           ? AccumulatorKind::kBitmap
                                             : AccumulatorKind::kHash;
    return BinOfTeam(warps_);
  }

  BlockLayout layout_;
  int least_warps_;  // The team that the work asks for.
  // The best offer so far.
  int warps_;
  float price_ = kUnaffordable;
  AccumulatorKind accumulator_{};
};

}  // namespace tf_csr_ops::cuda
