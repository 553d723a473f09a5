// The two functions of winners.h that the GPU does in its own way.
#include <algorithm>

#include "tf_csr_ops/cc/core/device/cuda/atomic_add.cuh"
#include "tf_csr_ops/cc/core/device/cuda/entries.cuh"
#include "tf_csr_ops/cc/core/device/cuda/packs.cuh"
#include "tf_csr_ops/cc/core/device/group_sums.h"
#include "tf_csr_ops/cc/core/device/tabulate.h"
#include "tf_csr_ops/cc/core/device/wide_sums.h"
#include "tf_csr_ops/cc/core/winners/instantiate.h"
#include "tf_csr_ops/cc/core/winners/is_winner.h"
#include "tf_csr_ops/cc/core/winners/spmm_terms.h"
#include "tf_csr_ops/cc/core/winners/winners.h"

namespace tf_csr_ops {

TF_CSR_INSTANTIATE_WINNERS(cuda::Device);

namespace cuda {
namespace {

// For each of a pack of a row's results, the first of `entries` whose term equals it. `linked` is
// that pack in the first row of B.
template <typename Semiring, typename T, int kPackSize>
__device__ Pack<int32_t, kPackSize> FirstWinners(const SpmmTerms<T>& terms, EntryRange entries,
                                                 const T* linked, Pack<T, kPackSize> results) {
  Pack<int32_t, kPackSize> winners;
#pragma unroll
  for (int32_t& winner : winners.elements) winner = kNoWinner;
  // The loop does not end at the first winner, so that several loads can be in flight. It runs
  // backwards, so that the first winner is the last to be noted.
#pragma unroll 4
  for (int32_t entry = entries.end - 1; entry >= int32_t(entries.begin); --entry) {
    const T value = terms.a.values[entry];
    const auto factors = Pack<T, kPackSize>::Load(linked + terms.a.cols[entry] * terms.width);
#pragma unroll
    for (int i = 0; i < kPackSize; ++i) {
      const T term = Semiring::Combine(value, factors.elements[i]);
      if (IsWinner(term, results.elements[i])) winners.elements[i] = entry;
    }
  }
  return winners;
}

// A thread takes one pack of B's columns for `share` consecutive entries of A, so a long row is
// spread over many threads. Neighbouring lanes read neighbouring packs. Each layer of the grid
// takes one repeat.
template <typename Semiring, typename T, int kPackSize>
__global__ void __launch_bounds__(kBlockSize)
    OfferEntriesKernel(const __grid_constant__ SpmmTerms<T> terms, RowFinder row_of, int64_t nnz,
                       int share, int32_t* in_a) {
  const int64_t packs = terms.width / kPackSize;
  const int64_t repeat = GridLayer(), column = GridThread() % packs * kPackSize;
  int64_t entry = GridThread() / packs * share;
  if (repeat >= terms.pairing.repeats()) return;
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

// The winning entry of A tells which row of B its term has read.
void FindDenseElements(const Device& device, const Csr& a, const Shape& b, const Shape& product,
                       Winners winners) {
  const Broadcast broadcast(a.shape, b);
  const int32_t* cols = a.cols.get();
  const int64_t rows = product.rows(), inner = b.rows(), width = b.cols();
  ForEach(device, product.tall_rows() * width, [=] __device__(int64_t element) {
    const int32_t entry = winners.in_a[element];
    const int64_t first_row = broadcast(element / width / rows).b * inner;
    winners.in_b[element] =
        entry == kNoWinner ? entry : (first_row + cols[entry]) * width + element % width;
  });
}

template <typename T>
void AddWithAtomics(const Device& device, const T* values, Positions positions, T* sums) {
  device.Zero(sums, positions.size * sizeof(T));
  ForEach(device, positions.count, [=] __device__(int64_t i) {
    // The zeros of all elements without a winner would queue up at one address.
    if (positions.at[i] == kNoWinner) return;
    AtomicAdd(sums + positions.Target(i), positions.Term(values, i));
  });
}

// The values become one row of a matrix, with their positions as its columns. Its transpose then
// has a row for each sum.
template <typename T>
void AddInOrder(const Device& device, DType dtype, const T* values, Positions positions, T* sums) {
  const int64_t count = positions.count;
  const auto row_pointers =
      Tabulate<int64_t>(device, 2, [=] TF_CSR_DEVICE(int64_t i) { return i * count; });
  const auto cols = Tabulate<int32_t>(device, count,
                                      [=] TF_CSR_DEVICE(int64_t i) { return positions.Target(i); });
  const auto terms = Tabulate<T>(
      device, count, [=] TF_CSR_DEVICE(int64_t i) { return positions.Term(values, i); });
  const Csr row =
      Csr::AssumeValid(Shape({1, positions.size}), dtype, count, row_pointers, cols, terms);
  const Csr grouped = Transpose(device, row, /*conjugate=*/false);
  SumGroups(device, grouped.values_as<T>(), count, RowGroups::Rows(grouped), sums);
}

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
      const int64_t blocks = CeilDiv<int64_t>(CeilDiv<int64_t>(a.nnz, share) * packs, kBlockSize);
      Launch(device, OfferEntriesKernel<decltype(semiring), T, decltype(pack_size)::value>,
             {blocks, kBlockSize, 0, terms.pairing.repeats()}, terms,
             RowFinder{a.row_pointers.get(), tile_rows.get()}, a.nnz, share, winners.in_a);
    });
  });
  FindDenseElements(device, a, b.shape, product.shape, winners);
}

void TakeAdjoint(const Device& device, DType dtype, const void* values, Positions positions,
                 bool deterministic, void* sums) {
  if (positions.size == 0) return;
  VisitFloatOrDouble(dtype, [&](auto zero) {
    using T = decltype(zero);
    const T* from = static_cast<const T*>(values);
    if (deterministic) return AddInOrder(device, dtype, from, positions, static_cast<T*>(sums));
    AddWithAtomics(device, from, positions, static_cast<T*>(sums));
  });
}

}  // namespace cuda
}  // namespace tf_csr_ops
