// A team's walk over the terms of one long row. Every accumulator gets its terms from it.
//
// The scaled rows can have any lengths, so giving one to each lane or warp would leave many idle.
// The walk deals out terms instead:
//
// 1. Each warp looks up a *bundle* of 32 entries of A. It numbers their terms consecutively, and
//    lists the nonempty scaled rows in shared memory. That list is the *directory*: it leads
//    from a term's number to its entry of B.
// 2. The terms of all the team's bundles are cut into bursts, which go to the warps in turn. Each
//    lane finds the scaled rows of its terms in the directory, and neighbouring lanes read
//    neighbouring entries of B.
// 3. That repeats until the row of A is used up.
//
// If it leaves few lanes idle, the scaled rows of a bundle are padded to whole steps. Each step
// then lies within one row of B, so its columns are distinct, and a warp that has the sums to
// itself can update them without atomics.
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

// In a *step*, each lane of a warp takes one term. A *burst* is a few steps whose loads all start
// before any is waited for. Longer bursts hide more latency, but take more registers, and leave
// more lanes idle at the end of a bundle.
inline constexpr int kStepsPerBurst = 4;

// One lane's terms in a burst.
template <typename S>
struct TermBurst {
  int32_t cols[kStepsPerBurst];  // kNoColumn where the lane has no term.
  S terms[kStepsPerBurst];       // Meaningless where the lane has no term.
  bool distinct;  // Whether it is certain that no two lanes have the same column in a step.
};

struct DoNothing {
  __device__ void operator()() const {}
};

// View is a ProductView, or a ProductPattern if no values are wanted.
template <typename View>
class RowWalk {
  template <typename T, typename Semiring>
  static Sum<T> SumOf(const ProductView<T, Semiring>&);
  static float SumOf(const ProductPattern&);

 public:
  // The type of a term. Without values it is only a placeholder.
  using S = decltype(SumOf(std::declval<View>()));

  // Walks the terms whose columns lie in `window`. Any team.size() entries of A must have fewer
  // than 2^31 of them. `prefers_distinct` accepts more padding, for a caller that gains by it.
  __device__ RowWalk(const View& view, const RowTask& task, ColumnRange window,
                     bool prefers_distinct)
      : view_(view), task_(task), window_(window), prefers_distinct_(prefers_distinct) {}

  __device__ void MoveTo(ColumnRange window) {
    window_ = window;
    has_directory_ = false;
  }

  // The whole team calls it, and whole warps call visit(burst). A warp that gets one burst fewer
  // than others calls idle() in its place, so that a visitor may use the team's barrier. The team
  // is synchronised before the first call and after the last.
  template <bool kWithValues, typename Visit, typename Idle = DoNothing>
  __device__ void ForEachBurst(Visit visit, Idle idle = {}) {
    const Team& team = task_.team;
    const EntryRange a = task_.factors.a;
    for (int64_t first = a.begin; first < a.end; first += team.size()) {
      if (!has_directory_) WriteDirectory(first + team.warp() * kWarpSize);
      team.Sync();
      // Lane i keeps track of bundle i, so that a ballot finds the bundle of a burst.
      const Bundle own = bundles()[Lane() & (team.warps() - 1)];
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
    // If the directory holds the whole row, a second walk over the same window can use it again.
    has_directory_ = a.size() <= team.size();
  }

  // Whole warps call visit(column). A lane that has no term passes its `filler` instead. A filler
  // that leads to spare memory lets the visitor do without a branch around its atomic.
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

  // An element of the directory.
  struct alignas(16) ScaledRow {
    int64_t offset;  // What to add to the number of a term to get its entry of B.
    int32_t end;     // One past the number of its last term.
    S scale;         // The value of the entry of A.
  };
  static_assert(sizeof(ScaledRow) + sizeof(int) == TeamMemory::DirectoryBytesPerThread(sizeof(S)));

  struct alignas(8) Bundle {
    int bursts;
    int padded;  // Whether each of its scaled rows starts a new step.
  };

  // Reads 16 bytes at a time. Left to itself, the compiler would read the members one by one.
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
  // For each thread, the number of the first term of the scaled row that it looked up; INT_MAX if
  // that row is empty or the bundle's first. So the count of a bundle's borders up to a term's
  // number is the index of that term's scaled row.
  __device__ int* borders() const {
    return reinterpret_cast<int*>(directory() + task_.team.size());
  }
  __device__ Bundle* bundles() const {
    __shared__ Bundle by_warp[kMaxWarpsPerBlock];
    return by_warp + task_.team.first_warp();
  }

  // Writes this warp's part of the directory, for the bundle that starts at entry `first` of A.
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
      // Padding may add a quarter to the steps, or double them if that spares the atomics.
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

  // Loads the burst that starts at term `first` of a bundle. `border` is this lane's in that
  // bundle.
  template <bool kWithValues>
  __device__ TermBurst<S> Load(const ScaledRow* directory, int border, int first,
                               bool padded) const {
    border -= first;
    int owners[kStepsPerBurst];  // The scaled row of this lane's term in each step.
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
  int32_t filler_ = kNoColumn;  // The column of a lane that has no term.
  bool prefers_distinct_;
  bool has_directory_ = false;  // Whether the last walk left the directory of the whole row.
};

}  // namespace tf_csr_ops::cuda
