// Rows whose terms fit in the registers of a group of lanes. They are sorted by column, and
// neighbours with equal columns are summed. There are no atomics, so the order of sums is fixed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "tf_csr_ops/cc/core/base/scalar.h"
#include "tf_csr_ops/cc/core/device/cuda/warp.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/accumulators/bitonic_sort.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/accumulators/column_table.cuh"
#include "tf_csr_ops/cc/core/spgemm/product.h"

namespace tf_csr_ops::cuda {

// A warp's rows, one for each group. Each has at least one product.
class ShortRows {
 public:
  static constexpr int kTermsPerLane = 8, kAEntriesPerLane = 4;

  static constexpr int SharedBytesPerWarp(int sum_bytes) {
    // Counting can do with half its hash table. A GPU with 64 KB then runs 16 warps instead of 8,
    // which gains more than the longer searches lose.
    if (sum_bytes == 0) return kWholeTableBytes / 2;
    const int staged = kHeadBytes + kWarpSlots * (sizeof(int64_t) + sum_bytes);
    const int formed = Skewed(kWarpTerms) * (sizeof(int32_t) + sum_bytes);
    return staged > formed ? staged : formed;
  }

  __device__ ShortRows(int log_lanes, RowFactors factors, std::byte* shared, int shared_bytes)
      : log_lanes_(log_lanes), factors_(factors), shared_(shared), shared_bytes_(shared_bytes) {}

  __device__ bool leads_group() const { return rank() == 0; }

  __device__ int Symbolic(const ProductPattern& pattern) const {
    // The sort's cost per key grows with the group, and a hash table's does not.
    constexpr int kMaxSortingLanes = 4;
    PerLane<int32_t> cols;
    Expand(pattern, cols, [](int, int64_t) {}, [](int, int, int64_t, bool) {});
    int count;
    if (lanes() <= kMaxSortingLanes) {
      BitonicSort<int32_t, kTermsPerLane>::InGroups(cols, lanes());
      count = __popc(FindRunEnds(cols));
    } else {
      auto* keys = reinterpret_cast<int32_t*>(shared_);
      const int lane_slots =
          shared_bytes_ >= kWholeTableBytes ? kTableSlotsPerLane : kTableSlotsPerLane / 2;
      Team(1).Fill(keys, kWarpSize * lane_slots, kNoColumn);
      __syncwarp();
      PerLane<int> slots;
      count =
          ColumnTable(keys + first_lane() * lane_slots, lanes() * lane_slots).Insert(cols, slots);
      __syncwarp();
    }
    return GroupReduce(count, lanes(), [](int a, int b) { return a + b; });
  }

  // The result has `width` columns, and the row's entries start at its `first_entry`.
  template <typename T>
  __device__ void Numeric(const ProductView<T>& view, const ResultView<T>& result, int32_t width,
                          int64_t first_entry) const {
    using S = Sum<T>;
    S* scales = reinterpret_cast<S*>(offsets() + kWarpSlots);
    PerLane<int32_t> cols;
    PerLane<S> terms;
    Expand(
        view, cols, [&](int slot, int64_t a_entry) { scales[slot] = S(view.a_values[a_entry]); },
        [&](int i, int slot, int64_t b_entry, bool is_repeat) {
          const S product = scales[slot] * S(view.b_values[b_entry]);
          terms[i] = is_repeat ? S{} : product;
        });
    if (width <= kMaxNarrowWidth) {
      Sort<uint32_t>(cols, terms);
    } else {
      Sort<uint64_t>(cols, terms);
    }
    const unsigned run_ends = FindRunEnds(cols);
    SumRuns(run_ends, terms);
    Write(run_ends, cols, terms, result, first_entry);
  }

 private:
  static constexpr int kWarpTerms = kWarpSize * kTermsPerLane;
  static constexpr int kWarpSlots = kWarpSize * kAEntriesPerLane;
  static constexpr int kTableSlotsPerLane = ColumnTable::kSlotsPerEntry * kTermsPerLane;
  static constexpr int kWholeTableBytes = kWarpSize * kTableSlotsPerLane * sizeof(int32_t);
  static constexpr int kHeadBytes = kTermsPerLane * sizeof(unsigned);
  // A key is a column, and below it the place in the warp that its product came from.
  static constexpr int kPlaceBits = 8;
  static constexpr int32_t kMaxNarrowWidth = 1 << (32 - kPlaceBits);
  static_assert(kWarpTerms == 1 << kPlaceBits);

  template <typename T>
  using PerLane = T[kTermsPerLane];

  // Spreads the lanes' runs of consecutive elements over the banks.
  TF_CSR_HOST_DEVICE static constexpr int Skewed(unsigned index) {
    return index + index / kWarpSize;
  }

  __device__ int lanes() const { return 1 << log_lanes_; }
  __device__ int groups() const { return kWarpSize >> log_lanes_; }
  __device__ int rank() const { return Lane() & (lanes() - 1); }
  __device__ int first_lane() const { return Lane() - rank(); }

  // The groups' slots are interleaved.
  __device__ int Slot(int nth) const { return nth * groups() + (Lane() >> log_lanes_); }

  struct alignas(16) Heads {
    PerLane<unsigned> lanes;  // Whose i-th product is the first of a row of B.
  };
  __device__ Heads* heads() const { return reinterpret_cast<Heads*>(shared_); }
  // By slot. With a product's number added, it is that product's entry of B.
  __device__ int64_t* offsets() const { return reinterpret_cast<int64_t*>(shared_ + kHeadBytes); }

  // Gives each nonempty row of B a slot, and calls stage(slot, a_entry). Returns the number of
  // terms, which are numbered slot after slot.
  template <int kEntries, typename StageValue>
  __device__ int Stage(const ProductPattern& pattern, StageValue stage) const {
    constexpr int kOneSlot = 1 << 16;  // One scan counts both slots and terms.
    if (Lane() < kTermsPerLane) heads()->lanes[Lane()] = 0;
    const int64_t first = factors_.a.begin + rank();
    const int remaining = static_cast<int>(factors_.a.size()) - rank();
    int64_t begins[kEntries];
    int sizes[kEntries], mine = 0;
#pragma unroll
    for (int i = 0; i < kEntries; ++i) {
      const int step = i * lanes();
      const EntryRange b = step < remaining ? pattern.BRow(factors_, first + step) : EntryRange{};
      begins[i] = b.begin;
      sizes[i] = b.size();
    }
    for (const int size : sizes) mine += size > 0 ? size + kOneSlot : 0;
    const int through = GroupScan(mine, lanes());
    __syncwarp();
    unsigned before = through - mine;
#pragma unroll
    for (int i = 0; i < kEntries; ++i) {
      if (sizes[i] == 0) continue;
      const int slot = Slot(before / kOneSlot), start = before % kOneSlot;
      offsets()[slot] = begins[i] - start;
      stage(slot, first + i * lanes());
      atomicOr(heads()->lanes + (start >> log_lanes_),
               1u << (first_lane() + (start & (lanes() - 1))));
      before += sizes[i] + kOneSlot;
    }
    __syncwarp();
    return ShuffleFrom(through, Lane() | (lanes() - 1)) & (kOneSlot - 1);
  }

  // Deals the terms to the lanes in turn, so that neighbours read neighbouring entries. The last
  // is repeated to fill the lanes. Calls load(i, slot, b_entry, is_repeat) on each of this lane's.
  template <typename StageValue, typename LoadValue>
  __device__ void Expand(const ProductPattern& pattern, PerLane<int32_t>& cols, StageValue stage,
                         LoadValue load) const {
    const bool one_each = __all_sync(kAllLanes, factors_.a.size() <= lanes());
    const int last_term =
        (one_each ? Stage<1>(pattern, stage) : Stage<kAEntriesPerLane>(pattern, stage)) - 1;
    const unsigned group = kAllLanes >> (kWarpSize - lanes()) << first_lane();
    const Heads all_heads = *heads();
    int last_slot = Slot(-1);
#pragma unroll
    for (int i = 0; i < kTermsPerLane; ++i) {
      const unsigned starting = all_heads.lanes[i] & group;
      const int slot = last_slot + __popc(starting & LanesThrough()) * groups();
      last_slot += __popc(starting) * groups();
      const int product = i * lanes() + rank();
      const int64_t b_entry = offsets()[slot] + static_cast<unsigned>(min(product, last_term));
      cols[i] = __ldg(pattern.b_cols + b_entry);
      load(i, slot, b_entry, product > last_term);
    }
    __syncwarp();
  }

  // Only the keys go through the network; the terms wait in shared memory.
  template <typename Key, typename S>
  __device__ void Sort(PerLane<int32_t>& cols, PerLane<S>& terms) const {
    S* waiting = reinterpret_cast<S*>(shared_);
    PerLane<Key> keys;
#pragma unroll
    for (int i = 0; i < kTermsPerLane; ++i) {
      const int place = i * kWarpSize + Lane();
      keys[i] = static_cast<Key>(cols[i]) << kPlaceBits | place;
      waiting[place] = terms[i];
    }
    __syncwarp();
    BitonicSort<Key, kTermsPerLane>::InGroups(keys, lanes());
#pragma unroll
    for (int i = 0; i < kTermsPerLane; ++i) {
      cols[i] = keys[i] >> kPlaceBits;
      terms[i] = waiting[keys[i] % kWarpTerms];
    }
    __syncwarp();
  }

  // Bit i is set if the lane's i-th column is the last of a run of equal ones.
  __device__ unsigned FindRunEnds(const PerLane<int32_t>& cols) const {
    int32_t next = __shfl_down_sync(kAllLanes, cols[0], 1);
    if (rank() == lanes() - 1) next = kNoColumn;
    unsigned ends = 0;
#pragma unroll
    for (int i = kTermsPerLane - 1; i >= 0; --i) {
      if (cols[i] != next) ends |= 1u << i;
      next = cols[i];
    }
    return ends;
  }

  // Leaves each run's sum at its end.
  template <typename S>
  __device__ void SumRuns(unsigned run_ends, PerLane<S>& terms) const {
    S open = {};  // What this lane adds to a run that goes on in the next.
#pragma unroll
    for (int i = 0; i < kTermsPerLane; ++i) {
      open += terms[i];
      if (run_ends >> i & 1) open = {};
    }
    const unsigned closing = __ballot_sync(kAllLanes, run_ends != 0) | 1u << first_lane();
    const int peers = __clz(closing << (kWarpSize - 1 - Lane()));
#pragma unroll 1
    for (int step = 1; __any_sync(kAllLanes, step <= peers); step *= 2) {
      const S below = ShuffleUp(open, step);
      if (step <= peers) open += below;
    }
    const S carried = ShuffleUp(open, 1);
    if (rank() > 0) terms[0] += carried;
#pragma unroll
    for (int i = 1; i < kTermsPerLane; ++i) {
      if (!(run_ends >> (i - 1) & 1)) terms[i] += terms[i - 1];
    }
  }

  // The warp lines up its rows in shared memory, and writes them as one.
  template <typename T>
  __device__ void Write(unsigned run_ends, const PerLane<int32_t>& cols,
                        const PerLane<Sum<T>>& sums, const ResultView<T>& result,
                        int64_t first_entry) const {
    auto* lined_sums = reinterpret_cast<Sum<T>*>(shared_);
    auto* lined_cols = reinterpret_cast<int32_t*>(lined_sums + Skewed(kWarpTerms));
    const int through = WarpScan(__popc(run_ends)), before = through - __popc(run_ends);
    int place = before;
#pragma unroll
    for (int i = 0; i < kTermsPerLane; ++i) {
      if (run_ends >> i & 1) {
        lined_cols[Skewed(place)] = cols[i];
        lined_sums[Skewed(place)] = sums[i];
        ++place;
      }
    }
    __syncwarp();

    const int total = ShuffleFrom(through, kWarpSize - 1);
    const int64_t offset = first_entry - before;
    const int row_start = leads_group() ? before : -1;
    int last_row = -1;
#pragma unroll 1
    for (int done = 0; done < total; done += kWarpSize) {
      const unsigned starting = WarpOr(LaneBit(row_start - done));
      const int row = last_row + __popc(starting & LanesThrough());
      last_row += __popc(starting);
      place = done + Lane();
      const int64_t entry = ShuffleFrom(offset, row << log_lanes_) + place;
      if (place < total) {
        result.cols[entry] = lined_cols[Skewed(place)];
        result.values[entry] = T(lined_sums[Skewed(place)]);
      }
    }
    __syncwarp();
  }

  int log_lanes_;
  RowFactors factors_;
  std::byte* shared_;
  int shared_bytes_;
};

}  // namespace tf_csr_ops::cuda
