// Step 1 of short_rows.cuh: loads the terms of each group's row into the registers of its lanes.
//
// The terms are numbered from 0, one scaled row after another. In a group of n lanes, term t goes
// to register t / n of lane t % n. So all lanes are busy however unequal the scaled rows are, and
// neighbouring lanes read neighbouring entries of B.
//
// A lane must then find out which scaled row each of its terms belongs to. For that the group first
// writes a *directory* to shared memory: a list of the nonempty scaled rows, from which a term's
// number leads to its entry of B. Here each scaled row also sets a bit at its first term, so
// counting the bits up to a term gives its scaled row without a search. In the example of
// short_rows.cuh:
//
//   term           0  1  2  3  4  5  6
//   first term?    1  0  0  0  1  0  0
//   scaled row     0  0  0  0  1  1  1
#pragma once

#include <cstddef>
#include <cstdint>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/base/scalar.h"
#include "tf_csr_ops/cc/core/device/cuda/warp.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/accumulators/column_table.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/short_rows/group.cuh"
#include "tf_csr_ops/cc/core/spgemm/product.h"

namespace tf_csr_ops::cuda::short_rows {

class Expansion {
 public:
  // The size of a warp's directory: the bits, then an offset and a scale for each scaled row.
  static constexpr int SharedBytes(int sum_bytes) {
    return sizeof(FirstTerms) + kMaxScaledRows * (sizeof(int64_t) + sum_bytes);
  }

  __device__ Expansion(Group group, RowFactors factors, std::byte* shared)
      : group_(group), factors_(factors), shared_(shared) {}

  // Loads only the columns of this lane's terms. The registers that are left over get kNoColumn.
  __device__ void Columns(const ProductPattern& pattern, PerLane<int32_t>& cols) const {
    const auto drop_padding = [&](int i, int, int64_t, bool is_padding) {
      if (is_padding) cols[i] = kNoColumn;
    };
    Expand</*kMayBeEmpty=*/false>(pattern, cols, [](int, int64_t) {}, drop_padding);
  }

  // Loads their columns and their values, and returns the number of the group's terms. That may be
  // 0 only with kMayBeEmpty. The registers then hold nothing but padding, and B must have entries.
  template <bool kMayBeEmpty = false, typename T, typename Semiring>
  __device__ int Terms(const ProductView<T, Semiring>& view, PerLane<int32_t>& cols,
                       PerLane<Sum<T>>& values) const {
    using S = Sum<T>;
    S* scales = reinterpret_cast<S*>(offsets() + kMaxScaledRows);
    const auto store_scale = [&](int scaled_row, int64_t a_entry) {
      scales[scaled_row] = S(view.a_values[a_entry]);
    };
    const auto load_value = [&](int i, int scaled_row, int64_t b_entry, bool is_padding) {
      const S& scale = scales[scaled_row];
      const S b_value(view.b_values[b_entry]);
      const S term = Semiring::Combine(scale, b_value);
      values[i] = is_padding ? Semiring::template Identity<S>() : term;
    };
    return Expand<kMayBeEmpty>(view, cols, store_scale, load_value);
  }

 private:
  static constexpr int kMaxScaledRows = kWarpSize * kAEntriesPerLane;  // Of all groups together.

  // Bit j of lanes[i] is set if register i of the warp's lane j gets the first term of a scaled
  // row.
  struct alignas(16) FirstTerms {
    PerLane<unsigned> lanes;
  };
  __device__ FirstTerms* first_terms() const { return reinterpret_cast<FirstTerms*>(shared_); }

  // For each scaled row, what to add to the number of one of its terms to get the entry of B.
  __device__ int64_t* offsets() const {
    return reinterpret_cast<int64_t*>(shared_ + sizeof(FirstTerms));
  }

  // Where the directory lists the group's nth scaled row. Those of the groups are interleaved, so
  // that no group needs to know how many another has. IndexOf(-1) is one step before the first, and
  // is never read.
  __device__ int IndexOf(int nth) const {
    return nth * group_.groups_in_warp() + group_.index_in_warp();
  }

  // Each lane looks up at most kEntries entries of A, and calls store_scale(scaled_row, a_entry) on
  // those whose row of B is not empty. Returns the number of the group's terms.
  template <int kEntries, typename StoreScale>
  __device__ int WriteDirectory(const ProductPattern& pattern, StoreScale store_scale) const {
    TF_CSR_ASSERT(factors_.a.size() <= kEntries * group_.lanes());
    if (Lane() < kTermsPerLane) first_terms()->lanes[Lane()] = 0;
    const int64_t first = factors_.a.begin + group_.rank();
    const int remaining = static_cast<int>(factors_.a.size()) - group_.rank();
    int64_t begins[kEntries];
    int sizes[kEntries], mine = 0;
#pragma unroll
    for (int i = 0; i < kEntries; ++i) {
      const int step = i * group_.lanes();
      const EntryRange b = step < remaining ? pattern.BRow(factors_, first + step) : EntryRange{};
      begins[i] = b.begin;
      sizes[i] = b.size();
    }

    // One scan counts both the scaled rows, in the high half of an int, and the terms, in the low.
    constexpr int kOneRow = 1 << 16;
    for (const int size : sizes) mine += size > 0 ? size + kOneRow : 0;
    const int through = GroupScan(mine, group_.lanes());
    __syncwarp();

    unsigned before = through - mine;
#pragma unroll
    for (int i = 0; i < kEntries; ++i) {
      if (sizes[i] == 0) continue;
      const int scaled_row = IndexOf(before / kOneRow), first_term = before % kOneRow;
      offsets()[scaled_row] = begins[i] - first_term;
      store_scale(scaled_row, first + i * group_.lanes());
      atomicOr(first_terms()->lanes + (first_term >> group_.log_lanes()),
               1u << (group_.first_lane() + (first_term & (group_.lanes() - 1))));
      before += sizes[i] + kOneRow;
    }
    __syncwarp();
    return ShuffleFrom(through, group_.last_lane()) & (kOneRow - 1);
  }

  // Sets `cols`, and calls load_value(i, scaled_row, b_entry, is_padding) for each register i. A
  // register past the last term reads that term again, so that no load needs a branch.
  template <bool kMayBeEmpty, typename StoreScale, typename LoadValue>
  __device__ int Expand(const ProductPattern& pattern, PerLane<int32_t>& cols,
                        StoreScale store_scale, LoadValue load_value) const {
    // The directory takes fewer instructions if no lane has a second entry of A.
    const bool one_each = __all_sync(kAllLanes, factors_.a.size() <= group_.lanes());
    const int terms = one_each ? WriteDirectory<1>(pattern, store_scale)
                               : WriteDirectory<kAEntriesPerLane>(pattern, store_scale);
    TF_CSR_ASSERT((kMayBeEmpty || 0 < terms) && terms <= kTermsPerLane * group_.lanes());
    const int last_term = terms - 1;
    const bool is_empty = kMayBeEmpty && terms == 0;

    const unsigned own_lanes = group_.lane_bits();
    const FirstTerms firsts = *first_terms();
    // The last scaled row that starts in an earlier register.
    int last_started = IndexOf(is_empty ? 0 : -1);
#pragma unroll
    for (int i = 0; i < kTermsPerLane; ++i) {
      const unsigned starting = firsts.lanes[i] & own_lanes;
      const int scaled_row =
          last_started + __popc(starting & LanesThrough()) * group_.groups_in_warp();
      last_started += __popc(starting) * group_.groups_in_warp();
      const int term = i * group_.lanes() + group_.rank();
      const int64_t b_entry =
          is_empty ? 0 : offsets()[scaled_row] + static_cast<unsigned>(min(term, last_term));
      cols[i] = __ldg(pattern.b_cols + b_entry);
      load_value(i, scaled_row, b_entry, term > last_term);
    }
    __syncwarp();
    return terms;
  }

  Group group_;
  RowFactors factors_;
  std::byte* shared_;  // The warp's directory.
};

}  // namespace tf_csr_ops::cuda::short_rows
