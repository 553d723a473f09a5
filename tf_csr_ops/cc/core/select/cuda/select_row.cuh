// Selecting within one row, by a team, with no sort.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/device/cuda/team.cuh"
#include "tf_csr_ops/cc/core/select/select.h"

namespace tf_csr_ops::cuda {

// A team's shared memory.
struct alignas(16) DigitCounts {
  static constexpr int kBits = 8, kDigits = 1 << kBits;

  int counts[kDigits];
  int chosen_digit, larger, equal;
};

template <typename T>
class RowSelection {
 public:
  __device__ RowSelection(Team team, const T* values, int size)
      : team_(team), values_(values), size_(size) {}

  __device__ int CountAbove(Key<T> floor) const {
    if (floor == 0) return size_;
    int count = 0;
    ForEachKey([&](Key<T> key) { count += key > floor; });
    return team_.Total(count);
  }

  // Calls write(place, index) on the `count` best entries, which are all above `floor`. Places
  // follow the order of the row. `at_limit` is false if there are no others above `floor`.
  template <typename Write>
  __device__ void ForEachKept(Key<T> floor, int count, bool at_limit, DigitCounts& digits,
                              Write write) const {
    const Bar bar = at_limit && count < size_ ? FindBar(count, digits) : Bar{floor, 0};
    int above = 0, ties = 0;
    for (int64_t first = 0; first < size_; first += team_.size() * kRun) {
      const int64_t mine = first + team_.rank() * kRun;
      Key<T> keys[kRun];
      int found = 0;  // Ties in the upper half.
#pragma unroll
      for (int i = 0; i < kRun; ++i) {
        keys[i] = mine + i < size_ ? KeyOf(values_[mine + i]) : 0;
        found += (keys[i] > bar.key) + ((keys[i] == bar.key) << 16);
      }
      const ScanResult scan = team_.Scan(found);
      int my_above = above + (scan.before & 0xffff), my_ties = ties + (scan.before >> 16);
#pragma unroll
      for (int i = 0; i < kRun; ++i) {
        if (keys[i] > bar.key || (keys[i] == bar.key && my_ties < bar.ties)) {
          write(my_above + min(my_ties, bar.ties), mine + i);
        }
        my_above += keys[i] > bar.key;
        my_ties += keys[i] == bar.key;
      }
      above += scan.total & 0xffff;
      ties += scan.total >> 16;
    }
  }

 private:
  static constexpr int kRun = 4;
  static_assert(kMaxWarpsPerBlock * kWarpSize * kRun < 1 << 15);

  // All entries above the key are kept, and the first `ties` that equal it.
  struct Bar {
    Key<T> key;
    int ties;
  };

  template <typename Visit>
  __device__ void ForEachKey(Visit visit) const {
#pragma unroll 4
    for (uint32_t i = team_.rank(); i < size_; i += team_.size()) visit(KeyOf(values_[i]));
  }

  // Finds the key of the last entry to be kept, a digit at a time from the top.
  __device__ Bar FindBar(int wanted, DigitCounts& digits) const {
    Key<T> prefix = 0, known = 0;
    for (int shift = 8 * sizeof(Key<T>) - digits.kBits; shift >= 0; shift -= digits.kBits) {
      team_.Fill(digits.counts, digits.kDigits, 0);
      team_.Sync();
      ForEachKey([&](Key<T> key) {
        if ((key & known) == prefix) atomicAdd(digits.counts + (key >> shift) % digits.kDigits, 1);
      });
      team_.Sync();
      if (team_.warp() == 0) ChooseDigit(wanted, digits);
      team_.Sync();
      prefix |= static_cast<Key<T>>(digits.chosen_digit) << shift;
      known |= Key<T>{digits.kDigits - 1} << shift;
      wanted -= digits.larger;
      if (wanted == digits.equal && prefix > 0) return {prefix - 1, 0};  // All with this prefix.
    }
    return {prefix, wanted};
  }

  // By one warp: the digit of the `wanted`-th largest key that was counted.
  __device__ static void ChooseDigit(int wanted, DigitCounts& digits) {
    constexpr int kPerLane = DigitCounts::kDigits / kWarpSize;
    const int highest = digits.kDigits - 1 - Lane() * kPerLane;
    int mine = 0;
    for (int i = 0; i < kPerLane; ++i) mine += digits.counts[highest - i];
    int larger = WarpScan(mine) - mine;
    for (int i = 0; i < kPerLane; ++i) {
      const int equal = digits.counts[highest - i];
      if (larger < wanted && wanted <= larger + equal) {
        digits.chosen_digit = highest - i;
        digits.larger = larger;
        digits.equal = equal;
      }
      larger += equal;
    }
  }

  Team team_;
  const T* values_;
  int size_;
};

}  // namespace tf_csr_ops::cuda
