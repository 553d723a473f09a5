// The two functions of winners.h that the GPU does in its own way.
#include "tf_csr_ops/cc/core/device/cuda/atomic_add.cuh"
#include "tf_csr_ops/cc/core/device/cuda/entries.cuh"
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

// A thread takes one column of B for one tile of A's entries, so a long row costs no more than its
// share. Neighbouring lanes read neighbouring columns. Each layer of the grid takes one repeat.
template <typename Semiring, typename T>
__global__ void __launch_bounds__(kBlockSize)
    OfferEntriesKernel(const __grid_constant__ SpmmTerms<T> terms, RowFinder row_of, int64_t nnz,
                       int32_t* in_a) {
  const int64_t repeat = GridLayer(), column = GridThread() % terms.width;
  int64_t entry = GridThread() / terms.width * kWarpSize;
  if (repeat >= terms.pairing.repeats()) return;
  for (const int64_t end = min(entry + kWarpSize, nnz); entry < end;) {
    const int32_t row = row_of(entry);
    const auto starts = terms.StartsOf(row, repeat);
    const T result = terms.product[starts.in_product + column];
    const T* linked = terms.b + starts.in_b + column;
    const int64_t stop = min(terms.a.Row(row).end, end);
    int32_t winner = kNoWinner;
    // The loop does not end at the first winner, so that several loads can be in flight.
#pragma unroll 4
    for (; entry < stop; ++entry) {
      const T term =
          Semiring::Combine(terms.a.values[entry], linked[terms.a.cols[entry] * terms.width]);
      if (IsWinner(term, result) && entry < winner) winner = entry;
    }
    if (winner != kNoWinner) AtomicMin(in_a + starts.in_product + column, winner);
  }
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
      Tabulate<int64_t>(device, 2, [=] TF_CSR_HOST_DEVICE(int64_t i) { return i * count; });
  const auto cols = Tabulate<int32_t>(
      device, count, [=] TF_CSR_HOST_DEVICE(int64_t i) { return positions.Target(i); });
  const auto terms = Tabulate<T>(
      device, count, [=] TF_CSR_HOST_DEVICE(int64_t i) { return positions.Term(values, i); });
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
    const int64_t blocks = CeilDiv<int64_t>(TileCount(a) * width, kBlockSize);
    Launch(device, OfferEntriesKernel<decltype(semiring), T>,
           {blocks, kBlockSize, 0, terms.pairing.repeats()}, terms,
           RowFinder{a.row_pointers.get(), tile_rows.get()}, a.nnz, winners.in_a);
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
