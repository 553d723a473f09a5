// How many threads a row gets, and which accumulator.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/host_device.h"
#include "tf_csr_ops/cc/core/spgemm/cuda/short_rows.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/team_memory.cuh"
#include "tf_csr_ops/cc/core/spgemm/product.h"

namespace tf_csr_ops::cuda {

// Rows are sorted into *tiers* by their number of threads. Short rows take 2^tier lanes of a warp.
// Long rows take a team of 2^(tier - kFirstTeamTier) warps.
inline constexpr int kFirstTeamTier = 6, kTierCount = 12, kNoTier = kTierCount;

__device__ inline bool IsLong(int tier) { return kFirstTeamTier <= tier && tier < kTierCount; }

__device__ inline int TierOfTeam(int warps) { return kFirstTeamTier + CeilLog2(warps); }

enum class Method : int32_t { kCopy, kDense, kBitmap, kHash };

// What is kept of a long row.
struct alignas(16) RowProfile {
  ColumnRange span;
  int32_t products;  // Saturated.
  Method method;

  TF_CSR_HOST_DEVICE int32_t words() const { return (span.size() - 1u) / 32 + 1; }
  __device__ int32_t max_entries() const { return min(products, span.size()); }

  // Whether `memory` holds the whole row by this method. If not, it is formed window by window.

  __device__ bool FitsForCount(Method by, TeamMemory memory) const {
    return by == Method::kBitmap ? span.size() <= memory.counted_columns()
                                 : max_entries() <= memory.hash_entries();
  }

  __device__ bool FitsForFill(Method by, int entries, TeamMemory memory) const {
    if (by == Method::kDense) return span.size() <= memory.dense_columns();
    if (by == Method::kBitmap) return entries <= memory.bitmap_entries(words());
    return by == Method::kCopy || entries <= memory.hash_entries();
  }
};

// The tier that a row's work asks for. What its accumulator must hold may raise that of a long one.
__device__ inline int TierForWork(int64_t products, int64_t a_entries) {
  // Past this a lone warp would hold up the end of a small product.
  constexpr int kProductsPerWarp = 4096;
  // An entry of A waits for two loads in a row, and a batch of products for one.
  constexpr int kProductsPerAEntry = 8;
  if (products == 0) return kNoTier;
  const uint64_t lanes = max(CeilDiv<uint64_t>(products, ShortRows::kProductsPerLane),
                             CeilDiv<uint64_t>(a_entries, ShortRows::kAEntriesPerLane));
  if (lanes <= kWarpSize) return CeilLog2(lanes);
  const auto warps = CeilDiv<uint64_t>(products + kProductsPerAEntry * a_entries, kProductsPerWarp);
  return TierOfTeam(min(warps, uint64_t{kMaxWarpsPerBlock}));
}

// Prices each accumulator in the smallest team that holds the row, and takes the cheapest. Prices
// are in instructions of a warp. Each plan sets the row's method and returns its tier.
class RowPlanner {
 public:
  __device__ RowPlanner(BlockLayout layout, int tier_for_work)
      : layout_(layout),
        least_warps_(min(1 << (tier_for_work - kFirstTeamTier), layout.warps)),
        warps_(layout.warps) {}

  __device__ int PlanCount(RowProfile& row) {
    const float products = row.products;
    const auto fits = [&](Method by, TeamMemory memory) { return row.FitsForCount(by, memory); };
    Offer(Method::kBitmap, 0.1f * row.words() + 0.6f * products, fits);
    Offer(Method::kHash, 1.2f * products, fits);
    return Choose(row);
  }

  __device__ int PlanFill(RowProfile& row, int entries) {
    if (row.method == Method::kCopy) return TierOfTeam(least_warps_);
    const float products = row.products;
    const auto fits = [&](Method by, TeamMemory memory) {
      return row.FitsForFill(by, entries, memory);
    };
    Offer(Method::kDense, 0.6f * row.span.size() + 0.9f * products, fits);
    Offer(Method::kBitmap, 0.3f * row.words() + 1.7f * products + 0.3f * entries, fits);
    Offer(Method::kHash, 1.2f * products + 4.f * entries, fits);
    return Choose(row);
  }

 private:
  static constexpr float kPricePerWarp = 300, kUnaffordable = 1e30f;

  template <typename Fits>
  __device__ void Offer(Method method, float price, Fits fits) {
    if (price >= price_) return;
    int warps = least_warps_;
    for (; !fits(method, layout_.MemoryOf(warps)); warps *= 2) {
      if (warps == layout_.warps) return;
    }
    price += kPricePerWarp * warps;
    if (price >= price_) return;
    price_ = price;
    method_ = method;
    warps_ = warps;
  }

  __device__ int Choose(RowProfile& row) const {
    // What no team holds is formed window by window, where a hash table must search for each.
    constexpr int kMaxWordsPerProduct = 16;
    const bool is_crowded = row.words() / kMaxWordsPerProduct <= row.products;
    row.method = price_ < kUnaffordable ? method_ : is_crowded ? Method::kBitmap : Method::kHash;
    return TierOfTeam(warps_);
  }

  BlockLayout layout_;
  int least_warps_, warps_;
  float price_ = kUnaffordable;
  Method method_{};
};

}  // namespace tf_csr_ops::cuda
