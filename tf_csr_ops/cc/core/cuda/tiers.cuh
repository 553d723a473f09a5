// Which threads and which accumulator a row gets, and what fits in their shared memory.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/cuda/launch.cuh"
#include "tf_csr_ops/cc/core/cuda/team_sort.cuh"
#include "tf_csr_ops/cc/core/product.h"

namespace tf_csr_ops::cuda {

// Heaviest first, which is the order in which they start.
enum Tier : int {
  kHugeBitmap,  // The huge tiers take a whole multiprocessor, and any row, window by window.
  kHugeHash,
  kBlockBitmap,
  kBlockHash,
  kWarpBitmap,
  kWarpHash,
  kOctetHash,
  kThreadList,
  kTierCount,
  kNoTier = kTierCount,
};

struct Tuning {
  static constexpr int kOctetSize = 8;
  static constexpr int kHugeSize = 1024;
  // An odd number of words staggers the teams of a warp over the banks.
  static constexpr int kSharedBytesPerThread = 188;
  static constexpr int kBlocksPerMultiprocessor = 4;

  // The most work that each team takes, as products plus entries of A.
  static constexpr int kThreadWork = 40;
  static constexpr int kOctetWork = 160;
  static constexpr int kWarpWork = 4096;
  static constexpr int kBlockWork = 16384;

  // A warp probes for as long as its unluckiest lane, so a table is kept this empty if it fits.
  static constexpr int kSlotsPerEntry = 4;

  // A bitmap is worth clearing and scanning up to this many words per product.
  static constexpr int kWordsPerProduct = 2;
  // More for huge rows, where the alternative is to search for each hash window.
  static constexpr int kHugeWordsPerProduct = 16;
  // Keeps the products of kHugeSize rows of B within one window below 2^31.
  static constexpr int kMaxWindowWords = 1 << 15;

  static_assert(kSharedBytesPerThread % 8 == 4 && kSharedBytesPerThread * kOctetSize % 16 == 0);
  static_assert(kSharedBytesPerThread * kBlockSize <= 48 << 10);
};

// What the survey keeps of a row's RowSummary. The counts saturate.
struct alignas(16) RowProfile {
  ColumnRange span;
  int32_t products, work;

  __device__ int32_t words() const { return (span.size() - 1) / 32 + 1; }
  __device__ int32_t max_entries() const { return min(products, span.size()); }
};

// One team's shared memory: a stage for the row walk, then the accumulator's table.
// `sum_bytes` is the size of one sum, or 0 in the pass that only counts.
class Budget {
 public:
  TF_CSR_HOST_DEVICE constexpr Budget(int threads, int sum_bytes,
                                      int bytes_per_thread = Tuning::kSharedBytesPerThread)
      : threads_(threads), sum_bytes_(sum_bytes), bytes_(threads * bytes_per_thread) {}

  TF_CSR_HOST_DEVICE constexpr int bytes() const { return bytes_; }

  // When filling, the stage later holds the keys to sort.
  TF_CSR_HOST_DEVICE constexpr int stage_bytes() const {
    return threads_ * (sum_bytes_ ? kMaxSortKeysPerThread * 4 : 12);
  }
  TF_CSR_HOST_DEVICE constexpr int table_bytes() const { return bytes_ - stage_bytes(); }

  // Odd, like the words per thread.
  TF_CSR_HOST_DEVICE constexpr int list_entries() const {
    return (bytes_ / (4 + sum_bytes_) - 1) | 1;
  }

  TF_CSR_HOST_DEVICE constexpr int hash_slots() const {
    int slots = threads_;
    while (2 * slots * (4 + sum_bytes_) <= table_bytes()) slots *= 2;
    return slots;
  }
  TF_CSR_HOST_DEVICE constexpr int hash_entries() const {
    const int loaded = hash_slots() / 4 * 3, sortable = threads_ * kMaxSortKeysPerThread;
    return sum_bytes_ && sortable < loaded ? sortable : loaded;
  }

  // When filling, each word also has a rank, and a third of the table is kept for sums.
  TF_CSR_HOST_DEVICE constexpr int bitmap_words() const {
    const int words = table_bytes() / (sum_bytes_ ? 12 : 4) / 4 * 4;
    return words < Tuning::kMaxWindowWords ? words : Tuning::kMaxWindowWords;
  }
  TF_CSR_HOST_DEVICE constexpr int bitmap_sums(int words) const {
    return (table_bytes() - 8 * CeilDiv(words, 4) * 4) / sum_bytes_ / 4 * 4;
  }
  TF_CSR_HOST_DEVICE constexpr bool FitsBitmap(int words, int entries) const {
    return words <= bitmap_words() && (!sum_bytes_ || entries <= bitmap_sums(words));
  }

 private:
  int threads_, sum_bytes_, bytes_;
};

// The smallest team that can hold a row of up to `entries` entries and will not be long about it.
class TierPolicy {
 public:
  explicit TierPolicy(int sum_bytes)
      : warp_(kWarpSize, sum_bytes),
        block_(kBlockSize, sum_bytes),
        list_entries_(Budget(1, sum_bytes).list_entries()),
        octet_entries_(Budget(Tuning::kOctetSize, sum_bytes).hash_entries()),
        warp_entries_(warp_.hash_entries()),
        block_entries_(block_.hash_entries()) {}

  __device__ Tier operator()(const RowProfile& row, int entries) const {
    if (row.work <= Tuning::kThreadWork && entries <= list_entries_) return kThreadList;
    if (row.work <= Tuning::kOctetWork && entries <= octet_entries_) return kOctetHash;
    const int words = row.words();
    const bool dense = words / Tuning::kWordsPerProduct <= row.products;
    if (row.work <= Tuning::kWarpWork) {
      if (dense && warp_.FitsBitmap(words, entries)) return kWarpBitmap;
      if (entries <= warp_entries_) return kWarpHash;
    }
    if (row.work <= Tuning::kBlockWork) {
      if (dense && block_.FitsBitmap(words, entries)) return kBlockBitmap;
      if (entries <= block_entries_) return kBlockHash;
    }
    return words / Tuning::kHugeWordsPerProduct <= row.products ? kHugeBitmap : kHugeHash;
  }

 private:
  Budget warp_, block_;
  int list_entries_, octet_entries_, warp_entries_, block_entries_;
};

struct TierSizes {
  int32_t rows[kTierCount];
  int32_t huge_rows_taken;
};

// The rows of each tier for one pass.
struct TierLists {
  const RowProfile* profiles;
  TierSizes* sizes;
  int32_t* rows;   // [kTierCount][stride]
  int64_t stride;  // The number of rows of the product.

  __device__ int32_t& at(int tier, int32_t index) const { return rows[tier * stride + index]; }
};

// The shared memory for each thread of a huge team: all that the GPU has, less the static arrays.
inline int HugeBytesPerThread(const Device& device) {
  constexpr int kStaticBytes = 1024;
  return (device.max_shared_bytes() - kStaticBytes) / Tuning::kHugeSize;
}

}  // namespace tf_csr_ops::cuda
