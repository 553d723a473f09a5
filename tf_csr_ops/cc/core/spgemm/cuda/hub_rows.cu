// The kernels for hubs. The symbolic phase runs MarkKernel and MakeRoomKernel, and the numeric
// phase SumKernel and WriteKernel. Except in MakeRoomKernel, each layer of the grid takes one hub.
#include <algorithm>
#include <array>
#include <cstddef>

#include "tf_csr_ops/cc/core/base/semiring.h"
#include "tf_csr_ops/cc/core/device/cuda/bitmap_word.cuh"
#include "tf_csr_ops/cc/core/device/cuda/launch.cuh"
#include "tf_csr_ops/cc/core/device/cuda/scattered_sums.cuh"
#include "tf_csr_ops/cc/core/device/tabulate.h"
#include "tf_csr_ops/cc/core/spgemm/cuda/hub_rows.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/row_walk.cuh"

namespace tf_csr_ops::cuda {
namespace {

using Bitmaps = HubRows::Bitmaps;

// The blocks share a hub in *pieces*. A piece is a range of its entries of A and a window of its
// columns. Calls visit(walk) on each of this block's pieces.
template <typename View, typename Visit>
__device__ void ForEachPiece(const View& view, const Hub& hub, Visit visit) {
  // Smaller pieces keep more blocks busy, but each piece must search the rows of B for its window.
  constexpr int kTermsPerPiece = 4096;
  // Keeps the terms of a piece within the 32-bit numbers of RowWalk.
  constexpr int kMaxWindow = INT_MAX / kBlockSize / 2;
  constexpr int kSumBytes = sizeof(typename RowWalk<View>::S);
  constexpr int kBytesPerWarp = kWarpSize * TeamMemory::DirectoryBytesPerThread(kSumBytes);
  __shared__ __align__(16) std::byte directory[kBlockSize / kWarpSize * kBytesPerWarp];
  const Team team(kBlockSize / kWarpSize);
  RowTask task{hub.factors, hub.profile, team, directory, {team.warps(), kBytesPerWarp, kSumBytes}};

  const EntryRange a = hub.factors.a;
  const ColumnRange span = hub.profile.span;
  const int64_t entry_ranges = CeilDiv<int64_t>(a.size(), kBlockSize);
  // Since every window costs those searches, there are no more windows than can run at once.
  const int64_t wanted =
      min(hub.profile.terms / kTermsPerPiece / entry_ranges, int64_t{gridDim.x} / 2);
  const int64_t windows = max(wanted, CeilDiv<int64_t>(span.size(), kMaxWindow));
  const auto window_start = [&](int64_t window) -> int32_t {
    return span.begin + span.size() * window / windows;
  };
  for (int64_t piece = blockIdx.x; piece < entry_ranges * windows; piece += gridDim.x) {
    const int64_t first = a.begin + piece / windows * kBlockSize, window = piece % windows;
    task.factors.a = {first, min(first + kBlockSize, a.end)};
    RowWalk walk(view, task, {window_start(window), window_start(window + 1)}, false);
    visit(walk);
  }
}

// Sets the bit of each term's column.
__global__ void __launch_bounds__(kBlockSize)
    MarkKernel(const __grid_constant__ ProductPattern pattern,
               const __grid_constant__ Bitmaps bitmaps) {
  const Hub hub = bitmaps.hubs[GridLayer()];
  unsigned* bits = bitmaps.bits + bitmaps.first_words[GridLayer()];
  ForEachPiece(pattern, hub, [&](auto& walk) {
    walk.ForEachColumn(kNoColumn, [&](int32_t col) {
      if (col == kNoColumn) return;
      const unsigned offset = col - hub.profile.span.begin, bit = 1u << offset % 32;
      // Most columns are marked already, and reads of one word do not queue as atomics on it do.
      if (!(__ldcg(bits + offset / 32) & bit)) atomicOr(bits + offset / 32, bit);
    });
  });
}

// Reduces each term into its sum. `sums` has the entries of all hubs, one hub after another.
template <typename T, typename Semiring, typename Reducer>
__global__ void __launch_bounds__(kBlockSize)
    SumKernel(const __grid_constant__ ProductView<T, Semiring> view,
              const __grid_constant__ Bitmaps bitmaps, Reducer reduce,
              typename Reducer::Stored* sums) {
  const Hub hub = bitmaps.hubs[GridLayer()];
  const unsigned* bits = bitmaps.bits + bitmaps.first_words[GridLayer()];
  const int64_t* marks_before = bitmaps.marks_before + bitmaps.first_words[GridLayer()];
  ForEachPiece(view, hub, [&](auto& walk) {
    walk.template ForEachBurst<true>([&](const auto& burst) {
      int64_t places[kStepsPerBurst];
#pragma unroll
      for (int i = 0; i < kStepsPerBurst; ++i) {
        // The max keeps the reads of a lane without a term in bounds. Its place is not used.
        const unsigned offset = max(burst.cols[i], hub.profile.span.begin) - hub.profile.span.begin;
        const int marks_through = __popc(BitsThrough(__ldg(bits + offset / 32), offset));
        places[i] = __ldg(marks_before + offset / 32) + marks_through - 1;
      }
#pragma unroll
      for (int i = 0; i < kStepsPerBurst; ++i) {
        if (burst.cols[i] != kNoColumn) reduce(sums + places[i], burst.terms[i]);
      }
    });
  });
}

// Copies the marked columns and their sums to the result. A warp takes a word of the bitmap, and
// each lane one of its bits.
template <typename T>
__global__ void __launch_bounds__(kBlockSize)
    WriteKernel(const __grid_constant__ Bitmaps bitmaps, const Sum<T>* sums,
                const ResultView<T> result) {
  const Hub hub = bitmaps.hubs[GridLayer()];
  const unsigned* bits = bitmaps.bits + bitmaps.first_words[GridLayer()];
  const int64_t* marks_before = bitmaps.marks_before + bitmaps.first_words[GridLayer()];
  const RowOutput<T> out = result.Row(hub.row);
  for (int64_t offset = GridThread(); offset < hub.profile.span.size(); offset += GridSize()) {
    const unsigned word = bits[offset / 32];
    if (!(word >> Lane() & 1)) continue;
    const int64_t place = marks_before[offset / 32] + __popc(word & LanesBelow());
    out.cols[place - marks_before[0]] = hub.profile.span.begin + offset;
    out.values[place - marks_before[0]] = T(sums[place]);
  }
}

Grid GridFor(const Device& device, const Bitmaps& bitmaps) {
  return {CeilDiv<int64_t>(BlocksToFill(device), bitmaps.count), kBlockSize, 0, bitmaps.count};
}

Array<int64_t> CountMarksBefore(const Device& device, const unsigned* bits, int64_t words) {
  const auto marks_before = Tabulate<int64_t>(device, words + 1, [=] TF_CSR_DEVICE(int64_t i) {
    return i > 0 ? PopCount(bits[i - 1]) : 0;
  });
  PrefixSum(device, marks_before.get(), words + 1);
  return marks_before;
}

// Adds the sizes of the hubs to the row pointers that follow them.
__global__ void MakeRoomKernel(const __grid_constant__ Bitmaps bitmaps, int64_t* row_pointers,
                               int64_t rows) {
  for (int64_t row = GridThread(); row < rows; row += GridSize()) {
    int64_t room = 0;
    for (int i = 0; i < bitmaps.count; ++i) {
      if (bitmaps.hubs[i].row > row) continue;
      room += bitmaps.marks_before[bitmaps.first_words[i + 1]] -
              bitmaps.marks_before[bitmaps.first_words[i]];
    }
    row_pointers[row + 1] += room;
  }
}

}  // namespace

HubRows::HubRows(const Device& device, const Product& product, const Hub* hubs, int count,
                 int64_t* row_pointers)
    : bitmaps_{hubs, count} {
  int64_t* first_word = bitmaps_.first_words;
  for (const Hub& hub : ReadOnHost(device, hubs, count)) {
    first_word[1] = first_word[0] + hub.profile.words();
    ++first_word;
  }
  const int64_t words = *first_word;
  bits_ = Allocate<unsigned>(device.allocator(), words);
  bitmaps_.bits = bits_.get();

  const ProductPattern pattern(product);
  device.Zero(bits_.get(), words * sizeof(unsigned));
  Launch(device, MarkKernel, GridFor(device, bitmaps_), pattern, bitmaps_);
  marks_before_ = CountMarksBefore(device, bits_.get(), words);
  bitmaps_.marks_before = marks_before_.get();
  Launch(device, MakeRoomKernel, StridedGrid(device, pattern.tall_rows()), bitmaps_, row_pointers,
         pattern.tall_rows());
  nnz_ = ReadOnHost(device, marks_before_.get() + words);
}

void HubRows::Numeric(const Device& device, const Product& product, const SpgemmOptions& options,
                      const int64_t* row_pointers, ResultEntries entries) const {
  // Each entry of the hub's row of A gives a sum one term at most.
  const int64_t max_terms = std::min<int64_t>(product.a.shape.cols(), product.a.nnz);
  VisitDType(product.a.dtype, [&](auto zero) {
    using T = decltype(zero);
    const auto sums = Allocate<Sum<T>>(device.allocator(), nnz_);
    const Grid grid = GridFor(device, bitmaps_);
    VisitSemiring<T>(options.semiring, [&](auto semiring) {
      using Semiring = decltype(semiring);
      const ProductView<T, Semiring> view(product);
      const auto walk = [&](auto reducer, auto arrays) {
        Launch(device, SumKernel<T, Semiring, decltype(reducer)>, grid, view, bitmaps_, reducer,
               arrays[0]);
      };
      ReduceScattered<Semiring>(device, std::array{SumArray<Sum<T>>{sums.get(), nnz_}},
                                options.deterministic, max_terms, walk);
    });
    Launch(device, WriteKernel<T>, grid, bitmaps_, sums.get(),
           ResultView<T>{row_pointers, entries.cols, static_cast<T*>(entries.values)});
  });
}

}  // namespace tf_csr_ops::cuda
