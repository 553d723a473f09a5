// Selects within one row on the GPU, by a team and without sorting. Radix selection finds the key
// of the worst entry that is kept, and one more pass over the row copies the entries that reach it.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/device/cuda/team.cuh"
#include "tf_csr_ops/cc/core/select/select.h"

namespace tf_csr_ops::cuda {

// A team's shared memory for radix selection: a histogram of one digit of the keys.
struct alignas(16) DigitCounts {
  // Wider digits would take fewer passes over the row, but more counts to clear and scan in each.
  static constexpr int kBits = 8, kDigits = 1 << kBits;

  int counts[kDigits];
  int chosen_digit;  // The digit of the key that is sought.
  int larger;        // How many of the counted keys have a larger digit.
  int equal;         // How many have that digit.
};

// All threads of the team must make each call together.
template <typename T>
class RowSelection {
 public:
  __device__ RowSelection(Team team, const T* values, int size)
      : team_(team), values_(values), size_(size) {}

  // The number of entries whose keys exceed `floor`.
  __device__ int CountAbove(Key<T> floor) const {
    if (floor == 0) return size_;
    int count = 0;
    ForEachKey([&](Key<T> key) { count += key > floor; });
    return team_.Total(count);
  }

  // Calls write(place, index) on each of the `count` best entries, which must all be above `floor`.
  // `index` is its position in the row, and `place` its position among the kept entries, which stay
  // in the row's order. `at_limit` may be false only if no other entry is above `floor`.
  template <typename Write>
  __device__ void ForEachKept(Key<T> floor, int count, bool at_limit, DigitCounts& digits,
                              Write write) const {
    const Bar bar = at_limit && count < size_ ? FindBar(count, digits) : Bar{floor, 0};
    int above = 0, ties = 0;  // How many of the keys before `first` exceed the bar, and equal it.
    for (int64_t first = 0; first < size_; first += team_.size() * kKeysPerThread) {
      const int64_t mine = first + team_.rank() * kKeysPerThread;
      Key<T> keys[kKeysPerThread];
      // One scan serves both counts: keys above the bar in the low 16 bits, and ties in the rest.
      int found = 0;
#pragma unroll
      for (int i = 0; i < kKeysPerThread; ++i) {
        keys[i] = mine + i < size_ ? KeyOf(values_[mine + i]) : 0;
        found += (keys[i] > bar.key) + ((keys[i] == bar.key) << 16);
      }
      const ScanResult scan = team_.Scan(found);
      int my_above = above + (scan.before & 0xffff), my_ties = ties + (scan.before >> 16);
#pragma unroll
      for (int i = 0; i < kKeysPerThread; ++i) {
        if (keys[i] > bar.key || (keys[i] == bar.key && my_ties < bar.ties)) {
          write(my_above + min(my_ties, bar.ties), mine + i);
        }
        my_above += keys[i] > bar.key;
        my_ties += keys[i] == bar.key;
      }
      above += scan.total & 0xffff;
      ties += scan.total >> 16;
    }
    TF_CSR_ASSERT(above + min(ties, bar.ties) == count);
  }

 private:
  // How many consecutive keys a thread takes for each scan by the team. More would need fewer
  // scans, but more registers, and the loads of a warp would be further apart.
  static constexpr int kKeysPerThread = 4;
  static_assert(kMaxWarpsPerBlock * kWarpSize * kKeysPerThread < 1 << 15,
                "Two counts must fit in one int.");

  // What an entry must beat. All entries above `key` are kept, and the first `ties` that equal it.
  struct Bar {
    Key<T> key;
    int ties;
  };

  template <typename Visit>
  __device__ void ForEachKey(Visit visit) const {
#pragma unroll 4
    for (uint32_t i = team_.rank(); i < size_; i += team_.size()) visit(KeyOf(values_[i]));
  }

  // Finds the bar that keeps `wanted` entries. Each pass over the row fixes one more digit of the
  // worst kept key, from the top, by counting the next digit of the keys that match so far.
  __device__ Bar FindBar(int wanted, DigitCounts& digits) const {
    Key<T> prefix = 0, known = 0;  // The digits that are fixed, and a mask of their bits.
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
      TF_CSR_ASSERT(0 < wanted && wanted <= digits.equal);
      // If every key with this prefix is kept, the remaining digits do not matter.
      if (wanted == digits.equal && prefix > 0) return {prefix - 1, 0};
    }
    return {prefix, wanted};
  }

  // Finds the digit of the `wanted`-th largest key that was counted, and writes the outcome to
  // `digits`. One warp calls it, and lower lanes take higher digits.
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
  const T* values_;  // Starts at the row's first entry.
  int size_;         // The number of entries in the row.
};

}  // namespace tf_csr_ops::cuda
