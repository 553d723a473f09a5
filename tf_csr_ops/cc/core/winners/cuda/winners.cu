// The functions of winners.h that the GPU does in its own way.
#include <algorithm>

#include "tf_csr_ops/cc/core/device/cuda/bursts.cuh"
#include "tf_csr_ops/cc/core/device/cuda/entries.cuh"
#include "tf_csr_ops/cc/core/device/cuda/packs.cuh"
#include "tf_csr_ops/cc/core/device/wide_sums.h"
#include "tf_csr_ops/cc/core/winners/cuda/add_up.cuh"
#include "tf_csr_ops/cc/core/winners/instantiate.h"
#include "tf_csr_ops/cc/core/winners/is_winner.h"
#include "tf_csr_ops/cc/core/winners/spmm_terms.h"
#include "tf_csr_ops/cc/core/winners/winners.h"

namespace tf_csr_ops {

TF_CSR_INSTANTIATE_WINNERS(cuda::Device);

namespace cuda {
namespace {

// A larger block holds its registers until its slowest warp is done, and smaller ones take longer
// to schedule.
constexpr int kThreads = 128;

// For each of a pack of a row's results, the first of `entries` whose term equals it. `linked` is
// that pack in the first row of B.
template <typename Semiring, typename T, int kPackSize>
__device__ Pack<int32_t, kPackSize> FirstWinners(const SpmmTerms<T>& terms, EntryRange entries,
                                                 const T* linked, Pack<T, kPackSize> results) {
  Pack<int32_t, kPackSize> winners;
#pragma unroll
  for (int32_t& winner : winners.elements) winner = kNoWinner;
  // The loop does not end at the first winner, so that a burst of loads can be in flight. It runs
  // backwards, so that the first winner is the last to be noted. Its last burst may repeat an
  // entry.
  const int32_t begin = entries.begin;
#pragma unroll 1
  for (int32_t last = entries.end - 1; last >= begin; last -= kBurstSize) {
    PerEntry<T> values;
    PerEntry<Pack<T, kPackSize>> factors;
#pragma unroll
    for (int k = 0; k < kBurstSize; ++k) {
      const int32_t entry = max(last - k, begin);
      values[k] = terms.a.values[entry];
      factors[k] = Pack<T, kPackSize>::Load(linked + terms.a.cols[entry] * terms.width);
    }
#pragma unroll
    for (int k = 0; k < kBurstSize; ++k) {
#pragma unroll
      for (int i = 0; i < kPackSize; ++i) {
        const T term = Semiring::Combine(values[k], factors[k].elements[i]);
        if (IsWinner(term, results.elements[i])) winners.elements[i] = max(last - k, begin);
      }
    }
  }
  return winners;
}

// A group of lanes takes one panel of B's columns for `share` consecutive entries of A, so a long
// row is spread over many groups. Each layer of the grid takes one panel in one repeat.
template <typename Semiring, typename T, int kPackSize>
__global__ void __launch_bounds__(kThreads, ResidentBlocks(8, kThreads))
    FindWinnersKernel(const __grid_constant__ SpmmTerms<T> terms, RowFinder row_of, int64_t nnz,
                      LaneGroups groups, uint32_t panels, int share, int32_t* in_a) {
  const uint32_t repeat = GridLayer() / panels;
  const int64_t column = (GridLayer() % panels * groups.lanes() + groups.rank()) * kPackSize;
  if (repeat >= terms.pairing.repeats() || column >= terms.width) return;
  int64_t entry = (GridThread() / kWarpSize * groups.count() + groups.index()) * share;
  for (const int64_t end = min(entry + share, nnz); entry < end;) {
    const int32_t tall_row = row_of(entry);
    const EntryRange row = terms.a.Row(tall_row), run{entry, min(row.end, end)};
    const auto starts = terms.StartsOf(tall_row, repeat);
    const int64_t element = starts.in_product + column;
    const auto winners = FirstWinners<Semiring>(terms, run, terms.b + starts.in_b + column,
                                                Pack<T, kPackSize>::Load(terms.product + element));
    if (run.size() == row.size()) {
      winners.Store(in_a + element);
    } else {  // Other threads have entries of this row too.
#pragma unroll
      for (int i = 0; i < kPackSize; ++i) {
        if (winners.elements[i] != kNoWinner) AtomicMin(in_a + element + i, winners.elements[i]);
      }
    }
    entry = run.end;
  }
}

// A larger share needs fewer atomics, but a thread goes through its rows one after another. So it
// is no larger than it takes to fill the GPU with threads. `loads` counts the packs that all will
// load.
int ShareOfThread(const Device& device, double loads) {
  constexpr double kLeast = 4, kMost = 32;
  return std::clamp(loads / (BlocksToFill(device) * kBlockSize), kLeast, kMost);
}

// The winning entry of A tells which element of B its term has read.
struct DenseElementFinder {
  DenseElementFinder(const Csr& a, const Shape& b, const Shape& product)
      : broadcast(a.shape, b),
        cols(a.cols.get()),
        member_size(int64_t{product.rows()} * product.cols()),
        inner(b.rows()),
        width(b.cols()) {}

  // B has fewer than 2^31 elements.
  __device__ int32_t operator()(int64_t element, int32_t entry) const {
    const int32_t member = element < member_size ? 0 : element / member_size;
    return (broadcast(member).b * inner + cols[entry]) * width + element % width;
  }

  Broadcast broadcast;
  const int32_t* cols;
  int64_t member_size;  // That of the product.
  int32_t inner, width;
};

// The addends of TakeAdjoint, in the form that AddUp takes.
template <typename T>
struct AddendsAtPositions {
  __device__ bool Exists(int64_t i) const { return positions.at[i] != kNoWinner; }
  __device__ int32_t Target(int64_t i) const { return positions.Target(i); }
  __device__ T Value(int64_t i) const { return positions.Term(values, i); }

  Positions positions;
  const T* values;
};

// Those of SpmmGradientAtWinners: one for each element of the product.
template <typename Semiring, typename T>
struct AddendsAtWinners {
  __device__ bool Exists(int64_t i) const { return in_a[i] != kNoWinner; }
  __device__ int32_t Target(int64_t i) const { return element_of(i, in_a[i]); }
  __device__ T Value(int64_t i) const {
    return GradientByFactor<Semiring>(grad[i], a_values[in_a[i]]);
  }

  const int32_t* in_a;
  DenseElementFinder element_of;
  const T *a_values, *grad;
};

}  // namespace

void SpmmWinners(const Device& device, const CanonicalCsr& a, const DenseInput& b,
                 const DenseInput& product, SemiringName semiring_name, Winners winners) {
  const int64_t width = b.shape.cols(), size = product.shape.tall_rows() * width;
  VisitOrderedSemiring(a.dtype, semiring_name, [&](auto zero, auto semiring) {
    using T = decltype(zero);
    Fill(device, winners.in_a, size, kNoWinner);
    if (size == 0 || a.nnz == 0) return;
    const SpmmTerms<T> terms(a, b, product);
    const Array<int32_t> tile_rows = FindTileRows(device, a);
    VisitPackSize<T>(width, {b.elements, product.elements, winners.in_a}, [&](auto pack_size) {
      const int64_t packs = width / pack_size;
      const int share = ShareOfThread(device, double{1} * a.nnz * packs * terms.pairing.repeats());
      const LaneGroups groups(packs, 1, kWarpSize);
      const int64_t panels = CeilDiv<int64_t>(packs, groups.lanes());
      const int64_t threads = CeilDiv<int64_t>(a.nnz, share) * groups.lanes();
      Launch(device, FindWinnersKernel<decltype(semiring), T, decltype(pack_size)::value>,
             {CeilDiv<int64_t>(threads, kThreads), kThreads, 0, panels * terms.pairing.repeats()},
             terms, RowFinder{a.row_pointers.get(), tile_rows.get()}, a.nnz, groups, panels, share,
             winners.in_a);
    });
  });
  if (!winners.in_b) return;
  const DenseElementFinder element_of(a, b.shape, product.shape);
  ForEach(device, size, [=] __device__(int64_t element) {
    const int32_t entry = winners.in_a[element];
    winners.in_b[element] = entry == kNoWinner ? entry : element_of(element, entry);
  });
}

void SpmmGradientAtWinners(const Device& device, const CanonicalCsr& a, const DenseInput& b,
                           const DenseInput& product, const void* grad, SemiringName semiring_name,
                           bool deterministic, void* by_b) {
  const int64_t width = b.shape.cols(), count = product.shape.tall_rows() * width;
  const auto in_a = Allocate<int32_t>(device.allocator(), count);
  SpmmWinners(device, a, b, product, semiring_name, {in_a.get(), /*in_b=*/nullptr});
  VisitOrderedSemiring(a.dtype, semiring_name, [&](auto zero, auto semiring) {
    using T = decltype(zero);
    const AddendsAtWinners<decltype(semiring), T> addends{
        in_a.get(), {a, b.shape, product.shape}, a.values_as<T>(), static_cast<const T*>(grad)};
    AddUp(device, a.dtype, addends, count, deterministic, static_cast<T*>(by_b),
          b.shape.tall_rows() * width);
  });
}

void TakeAdjoint(const Device& device, DType dtype, const void* values, Positions positions,
                 bool deterministic, void* sums) {
  VisitFloatOrDouble(dtype, [&](auto zero) {
    using T = decltype(zero);
    const AddendsAtPositions<T> addends{positions, static_cast<const T*>(values)};
    AddUp(device, dtype, addends, positions.count, deterministic, static_cast<T*>(sums),
          positions.size);
  });
}

}  // namespace cuda
}  // namespace tf_csr_ops
