// A team's walk over the products of one row.
#pragma once

#include <climits>
#include <cstdint>
#include <type_traits>

#include "tf_csr_ops/cc/core/base/scalar.h"
#include "tf_csr_ops/cc/core/spgemm/cuda/accumulators/column_table.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/row_task.cuh"
#include "tf_csr_ops/cc/core/spgemm/product.h"

namespace tf_csr_ops::cuda {

// In a *step*, each lane of a warp takes one product. The loads of a *batch* of steps all start
// before any is waited for.
inline constexpr int kStepsPerBatch = 4;

template <typename S>
struct ProductBatch {
  int32_t cols[kStepsPerBatch];  // kNoColumn where the lane has no product.
  S products[kStepsPerBatch];
  bool distinct;  // No column comes twice in a step.
};

struct DoNothing {
  __device__ void operator()() const {}
};

// Each warp stages a *chunk* of 32 entries of A: a slot for each nonempty row of B, and consecutive
// numbers for their products. The batches of all chunks then go to the warps in turn, so all lanes
// are busy however unequal the rows of B are, and neighbours read neighbouring entries.
//
// Where it leaves few lanes idle, a chunk's rows are *padded* to whole steps. A step then lies in
// one row of B, and can be added without atomics.
//
// View is a ProductView, or a ProductPattern if no values are wanted.
template <typename View>
class RowWalk {
  template <typename T>
  static Sum<T> SumOf(const ProductView<T>&);
  static float SumOf(const ProductPattern&);

 public:
  using S = decltype(SumOf(std::declval<View>()));

  // The products in the window must number less than 2^31 for any team.size() entries of A.
  __device__ RowWalk(const View& view, const RowTask& task, ColumnRange window,
                     bool prefers_distinct)
      : view_(view), task_(task), window_(window), prefers_distinct_(prefers_distinct) {}

  __device__ void MoveTo(ColumnRange window) {
    window_ = window;
    is_staged_ = false;
  }

  // Calls visit(batch) with whole warps. A warp that gets a batch less than others calls idle()
  // in its place. The team is synchronised before the first call and after the last.
  template <bool kWithValues, typename Visit, typename Idle = DoNothing>
  __device__ void ForEachBatch(Visit visit, Idle idle = {}) {
    const Team& team = task_.team;
    const EntryRange a = task_.factors.a;
    for (int64_t first = a.begin; first < a.end; first += team.size()) {
      if (!is_staged_) Stage(first + team.warp() * kWarpSize);
      team.Sync();
      const Chunk own = chunks()[Lane() & (team.warps() - 1)];  // Lane i keeps track of chunk i.
      const int through = GroupScan(own.batches, team.warps());
      const int batches = ShuffleFrom(through, team.warps() - 1);
      int batch = team.warp();
      while (batch < batches) {
        const int chunk = __ffs(__ballot_sync(kAllLanes, batch < through)) - 1;
        const int end = ShuffleFrom(through, chunk);
        const Chunk staged = chunks()[chunk];
        const int border = borders()[chunk * kWarpSize + Lane()];
        for (; batch < end; batch += team.warps()) {
          const int first_number = (batch - (end - staged.batches)) * kBatchSize;
          visit(
              Load<kWithValues>(slots() + chunk * kWarpSize, border, first_number, staged.padded));
        }
      }
      if (batch - team.warp() < batches) idle();
      team.Sync();
    }
    is_staged_ = a.size() <= team.size();
  }

  // Calls visit(column) with whole warps. A lane that has no product passes its `filler`, which
  // spares the branch around an atomic.
  template <typename Visit>
  __device__ void ForEachColumn(int32_t filler, Visit visit) {
    filler_ = filler;
    ForEachBatch<false>([&](const ProductBatch<S>& batch) {
#pragma unroll
      for (const int32_t col : batch.cols) visit(col);
    });
    filler_ = kNoColumn;
  }

 private:
  static constexpr bool kHasValues = !std::is_same_v<View, ProductPattern>;
  static constexpr int kBatchSize = kStepsPerBatch * kWarpSize;

  struct alignas(16) Slot {
    int64_t offset;  // With a product's number added, it is that product's entry of B.
    int32_t end;     // Of the numbers.
    S scale;
  };
  static_assert(sizeof(Slot) + sizeof(int) == TeamMemory::StageBytesPerThread(sizeof(S)));

  struct alignas(8) Chunk {
    int batches, padded;
  };

  // The compiler would read its members one by one.
  __device__ static Slot LoadWhole(const Slot* slot) {
    int4 vectors[sizeof(Slot) / sizeof(int4)];
    auto address = static_cast<uint32_t>(__cvta_generic_to_shared(slot));
    for (int4& v : vectors) {
      asm volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4];"
                   : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
                   : "r"(address));
      address += sizeof(int4);
    }
    Slot copy;
    memcpy(&copy, vectors, sizeof(copy));
    return copy;
  }

  __device__ Slot* slots() const { return reinterpret_cast<Slot*>(task_.shared); }
  // By thread: the first number of its slot, unless it has none or the chunk's first.
  __device__ int* borders() const { return reinterpret_cast<int*>(slots() + task_.team.size()); }
  __device__ Chunk* chunks() const {
    __shared__ Chunk by_warp[kMaxWarpsPerBlock];
    return by_warp + task_.team.first_warp();
  }

  __device__ void Stage(int64_t first) const {
    const Team& team = task_.team;
    const int64_t a_entry = first + Lane(), a_end = task_.factors.a.end;
    Chunk chunk{};
    if (first < a_end) {
      EntryRange b{};
      S scale{};
      if (a_entry < a_end) {
        if constexpr (kHasValues) scale = S(view_.a_values[a_entry]);
        b = task_.BRow(view_, a_entry, window_);
      }
      const int size = b.size(), padded_size = (size + kWarpSize - 1) & -kWarpSize;
      const int products = WarpSum(size), padded_products = WarpSum(padded_size);
      chunk.padded = padded_products - products <= (prefers_distinct_ ? products : products / 4);
      chunk.batches = CeilDiv<unsigned>(chunk.padded ? padded_products : products, kBatchSize);

      const int numbers = chunk.padded ? padded_size : size;
      const int start = WarpScan(numbers) - numbers;
      const int slot = __popc(__ballot_sync(kAllLanes, size > 0) & LanesBelow());
      if (size > 0) {
        slots()[team.warp() * kWarpSize + slot] = {b.begin - start, start + size, scale};
      }
      borders()[team.rank()] = size > 0 && start > 0 ? start : INT_MAX;
    }
    if (Lane() == 0) chunks()[team.warp()] = chunk;
  }

  // The batch that starts at number `first` of a chunk.
  template <bool kWithValues>
  __device__ ProductBatch<S> Load(const Slot* slots, int border, int first, bool padded) const {
    border -= first;
    int owners[kStepsPerBatch];
    if (padded) {
#pragma unroll
      for (int i = 0; i < kStepsPerBatch; ++i) owners[i] = CountLanes(border <= i * kWarpSize);
    } else {
      int passed = CountLanes(border < 0);
#pragma unroll
      for (int i = 0; i < kStepsPerBatch; ++i) {
        const unsigned starting = WarpOr(LaneBit(border - i * kWarpSize));
        owners[i] = passed + __popc(starting & LanesThrough());
        passed += __popc(starting);
      }
    }

    ProductBatch<S> batch{{}, {}, padded};
    const unsigned own = first + Lane();
    const int32_t* own_cols = Formed(view_.b_cols + own);
#pragma unroll
    for (int i = 0; i < kStepsPerBatch; ++i) {
      const Slot slot = LoadWhole(slots + owners[i]);
      const int step = i * kWarpSize;
      const bool has_product = static_cast<int>(own) + step < slot.end;
      batch.cols[i] = has_product ? __ldg(own_cols + slot.offset + step) : filler_;
      if constexpr (kWithValues) {
        const auto* own_values = Formed(view_.b_values + own);
        batch.products[i] = slot.scale * (has_product ? S(own_values[slot.offset + step]) : S{});
      }
    }
    return batch;
  }

  const View& view_;
  const RowTask& task_;
  ColumnRange window_;
  int32_t filler_ = kNoColumn;
  bool prefers_distinct_, is_staged_ = false;
};

}  // namespace tf_csr_ops::cuda
