// A team's walk over the terms of one row.
#pragma once

#include <climits>
#include <cstdint>
#include <type_traits>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/base/scalar.h"
#include "tf_csr_ops/cc/core/spgemm/cuda/accumulators/column_table.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/row_task.cuh"
#include "tf_csr_ops/cc/core/spgemm/product.h"

namespace tf_csr_ops::cuda {

// In a *step*, each lane of a warp takes one product. The loads of a *burst* of steps all start
// before any is waited for.
inline constexpr int kStepsPerBurst = 4;

template <typename S>
struct TermBurst {
  int32_t cols[kStepsPerBurst];  // kNoColumn where the lane has no product.
  S terms[kStepsPerBurst];
  bool distinct;  // No column comes twice in a step.
};

struct DoNothing {
  __device__ void operator()() const {}
};

// Each warp stages a *bundle* of 32 entries of A: a scaled_row for each nonempty row of B, and
// consecutive numbers for their terms. The bursts of all bundles then go to the warps in turn, so
// all lanes are busy however unequal the rows of B are, and neighbours read neighbouring entries.
//
// Where it leaves few lanes idle, a bundle's rows are *padded* to whole steps. A step then lies in
// one row of B, and can be added without atomics.
//
// View is a ProductView, or a ProductPattern if no values are wanted.
template <typename View>
class RowWalk {
  template <typename T, typename Semiring>
  static Sum<T> SumOf(const ProductView<T, Semiring>&);
  static float SumOf(const ProductPattern&);

 public:
  using S = decltype(SumOf(std::declval<View>()));

  // The terms in the window must number less than 2^31 for any team.size() entries of A.
  __device__ RowWalk(const View& view, const RowTask& task, ColumnRange window,
                     bool prefers_distinct)
      : view_(view), task_(task), window_(window), prefers_distinct_(prefers_distinct) {}

  __device__ void MoveTo(ColumnRange window) {
    window_ = window;
    has_directory_ = false;
  }

  // Calls visit(burst) with whole warps. A warp that gets a burst less than others calls idle()
  // in its place. The team is synchronised before the first call and after the last.
  template <bool kWithValues, typename Visit, typename Idle = DoNothing>
  __device__ void ForEachBurst(Visit visit, Idle idle = {}) {
    const Team& team = task_.team;
    const EntryRange a = task_.factors.a;
    for (int64_t first = a.begin; first < a.end; first += team.size()) {
      if (!has_directory_) WriteDirectory(first + team.warp() * kWarpSize);
      team.Sync();
      const Bundle own = bundles()[Lane() & (team.warps() - 1)];  // Lane i keeps track of bundle i.
      const int through = GroupScan(own.bursts, team.warps());
      const int bursts = ShuffleFrom(through, team.warps() - 1);
      int burst = team.warp();
      while (burst < bursts) {
        const int bundle = __ffs(__ballot_sync(kAllLanes, burst < through)) - 1;
        const int end = ShuffleFrom(through, bundle);
        const Bundle current = bundles()[bundle];
        const int border = borders()[bundle * kWarpSize + Lane()];
        for (; burst < end; burst += team.warps()) {
          const int first_number = (burst - (end - current.bursts)) * kTermsPerBurst;
          visit(Load<kWithValues>(directory() + bundle * kWarpSize, border, first_number,
                                  current.padded));
        }
      }
      if (burst - team.warp() < bursts) idle();
      team.Sync();
    }
    has_directory_ = a.size() <= team.size();
  }

  // Calls visit(column) with whole warps. A lane that has no product passes its `filler`, which
  // spares the branch around an atomic.
  template <typename Visit>
  __device__ void ForEachColumn(int32_t filler, Visit visit) {
    filler_ = filler;
    ForEachBurst<false>([&](const TermBurst<S>& burst) {
#pragma unroll
      for (const int32_t col : burst.cols) visit(col);
    });
    filler_ = kNoColumn;
  }

 private:
  static constexpr bool kHasValues = !std::is_same_v<View, ProductPattern>;
  static constexpr int kTermsPerBurst = kStepsPerBurst * kWarpSize;

  struct alignas(16) ScaledRow {
    int64_t offset;  // With a product's number added, it is that product's entry of B.
    int32_t end;     // Of the numbers.
    S scale;
  };
  static_assert(sizeof(ScaledRow) + sizeof(int) == TeamMemory::DirectoryBytesPerThread(sizeof(S)));

  struct alignas(8) Bundle {
    int bursts, padded;
  };

  // The compiler would read its members one by one.
  __device__ static ScaledRow LoadWhole(const ScaledRow* scaled_row) {
    int4 vectors[sizeof(ScaledRow) / sizeof(int4)];
    auto address = static_cast<uint32_t>(__cvta_generic_to_shared(scaled_row));
    for (int4& v : vectors) {
      asm volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4];"
                   : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
                   : "r"(address));
      address += sizeof(int4);
    }
    ScaledRow copy;
    memcpy(&copy, vectors, sizeof(copy));
    return copy;
  }

  __device__ ScaledRow* directory() const { return reinterpret_cast<ScaledRow*>(task_.shared); }
  // By thread: the first number of its scaled_row, unless it has none or the bundle's first.
  __device__ int* borders() const {
    return reinterpret_cast<int*>(directory() + task_.team.size());
  }
  __device__ Bundle* bundles() const {
    __shared__ Bundle by_warp[kMaxWarpsPerBlock];
    return by_warp + task_.team.first_warp();
  }

  __device__ void WriteDirectory(int64_t first) const {
    const Team& team = task_.team;
    const int64_t a_entry = first + Lane(), a_end = task_.factors.a.end;
    Bundle bundle{};
    if (first < a_end) {
      EntryRange b{};
      S scale{};
      if (a_entry < a_end) {
        if constexpr (kHasValues) scale = S(view_.a_values[a_entry]);
        b = task_.BRow(view_, a_entry, window_);
      }
      TF_CSR_ASSERT(b.size() <= INT_MAX / team.size());
      const int size = b.size(), padded_size = (size + kWarpSize - 1) & -kWarpSize;
      const int terms = WarpSum(size), padded_terms = WarpSum(padded_size);
      bundle.padded = padded_terms - terms <= (prefers_distinct_ ? terms : terms / 4);
      bundle.bursts = CeilDiv<unsigned>(bundle.padded ? padded_terms : terms, kTermsPerBurst);

      const int numbers = bundle.padded ? padded_size : size;
      const int start = WarpScan(numbers) - numbers;
      const int index = __popc(__ballot_sync(kAllLanes, size > 0) & LanesBelow());
      if (size > 0) {
        directory()[team.warp() * kWarpSize + index] = {b.begin - start, start + size, scale};
      }
      borders()[team.rank()] = size > 0 && start > 0 ? start : INT_MAX;
    }
    if (Lane() == 0) bundles()[team.warp()] = bundle;
  }

  // The burst that starts at number `first` of a bundle.
  template <bool kWithValues>
  __device__ TermBurst<S> Load(const ScaledRow* directory, int border, int first,
                               bool padded) const {
    border -= first;
    int owners[kStepsPerBurst];
    if (padded) {
#pragma unroll
      for (int i = 0; i < kStepsPerBurst; ++i) owners[i] = CountLanes(border <= i * kWarpSize);
    } else {
      int passed = CountLanes(border < 0);
#pragma unroll
      for (int i = 0; i < kStepsPerBurst; ++i) {
        const unsigned starting = WarpOr(LaneBit(border - i * kWarpSize));
        owners[i] = passed + __popc(starting & LanesThrough());
        passed += __popc(starting);
      }
    }

    TermBurst<S> burst{{}, {}, padded};
    const unsigned own = first + Lane();
    const int32_t* own_cols = Formed(view_.b_cols + own);
#pragma unroll
    for (int i = 0; i < kStepsPerBurst; ++i) {
      const ScaledRow scaled_row = LoadWhole(directory + owners[i]);
      const int step = i * kWarpSize;
      const bool has_term = static_cast<int>(own) + step < scaled_row.end;
      burst.cols[i] = has_term ? __ldg(own_cols + scaled_row.offset + step) : filler_;
      if constexpr (kWithValues) {
        const auto* own_values = Formed(view_.b_values + own);
        const S b_value = has_term ? S(own_values[scaled_row.offset + step]) : S{};
        burst.terms[i] = View::Semiring::Combine(scaled_row.scale, b_value);
      }
    }
    return burst;
  }

  const View& view_;
  const RowTask& task_;
  ColumnRange window_;
  int32_t filler_ = kNoColumn;
  bool prefers_distinct_, has_directory_ = false;
};

}  // namespace tf_csr_ops::cuda
