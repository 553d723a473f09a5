// SparseWinners, written once for both devices, in two steps.
//
// First, each entry (i, k) of A intersects row k of B with row i of the product, and offers its k
// to each entry of the product that its term equals. The lowest offer stays. Then each entry of the
// product looks up its k in both operands.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/device/wide_sums.h"
#include "tf_csr_ops/cc/core/format/format.h"
#include "tf_csr_ops/cc/core/structure/structure.h"
#include "tf_csr_ops/cc/core/winners/is_winner.h"
#include "tf_csr_ops/cc/core/winners/winners.h"

namespace tf_csr_ops {

// Calls visit(x, y) on each pair of entries that have the same column. It walks the first range and
// searches the second, so the first should be the shorter one.
template <typename Visit>
TF_CSR_HOST_DEVICE void ForEachCommonColumn(const int32_t* x_cols, EntryRange xs,
                                            const int32_t* y_cols, EntryRange ys, Visit visit) {
  for (int64_t x = xs.begin; x < xs.end; ++x) {
    // The next match is often near, so steps that double find a short range to search.
    int64_t step = 1;
    for (; step < ys.size() && y_cols[ys.begin + step - 1] < x_cols[x]; step *= 2) ys.begin += step;
    ys.begin = LowerBound(y_cols, ys.begin, step < ys.size() ? ys.begin + step : ys.end, x_cols[x]);
    if (ys.size() == 0) return;
    if (y_cols[ys.begin] == x_cols[x]) visit(x, ys.begin);
  }
}

// Lowers `inner` to the k of each winner. Unlike `a`, `b` has had its transpose applied.
template <typename T, typename Semiring, typename Device>
void OfferInnerIndices(const Device& device, const Csr& a, bool transpose_a, const Csr& b,
                       const Csr& product, int32_t* inner) {
  const Pairing pairing(a.shape, b.shape, product.shape);
  const CsrView<T> left(a), right(b), result(product);
  const int32_t a_rows = a.shape.rows(), b_rows = b.shape.rows(), rows = product.shape.rows();
  ForEachEntry(device, a, [=] TF_CSR_DEVICE(int32_t tall_row, int64_t entry) {
    const int32_t row = tall_row % a_rows, col = left.cols[entry];
    const int32_t i = transpose_a ? col : row, k = transpose_a ? row : col;
    const auto offer = [&](int64_t in_b, int64_t in_result) {
      const T term = Semiring::Combine(left.values[entry], right.values[in_b]);
      if (IsWinner(term, result.values[in_result])) AtomicMin(inner + in_result, k);
    };
    for (int32_t repeat = 0; repeat < pairing.repeats(); ++repeat) {
      const Broadcast::Members members = pairing(tall_row / a_rows, repeat);
      const EntryRange of_b = right.Row(members.a * b_rows + k);
      const EntryRange of_result = result.Row(members.b * rows + i);
      if (of_b.size() <= of_result.size()) {
        ForEachCommonColumn(right.cols, of_b, result.cols, of_result, offer);
      } else {
        ForEachCommonColumn(result.cols, of_result, right.cols, of_b,
                            [&](int64_t in_result, int64_t in_b) { offer(in_b, in_result); });
      }
    }
  });
}

// Finds an entry of a matrix by its position in the matrix's transpose, if `is_transposed`.
class EntryFinder {
 public:
  EntryFinder(const Csr& m, bool is_transposed)
      : view_(m), rows_(m.shape.rows()), is_transposed_(is_transposed) {}

  TF_CSR_HOST_DEVICE int32_t operator()(int32_t member, int32_t row, int32_t col) const {
    return is_transposed_ ? view_.Find(member * rows_ + col, row).entry
                          : view_.Find(member * rows_ + row, col).entry;
  }

 private:
  CsrView<void> view_;
  int32_t rows_;
  bool is_transposed_;
};

// `winners.in_a` holds each winner's k when it is called.
template <typename Device>
void FindOperandEntries(const Device& device, const Csr& a, const Csr& b, const Csr& product,
                        const SparseWinnerOptions& options, Winners winners) {
  const Broadcast broadcast(a.shape, b.shape, product.shape.batch_dims());
  const EntryFinder in_a(a, options.transpose_a), in_b(b, options.transpose_b);
  const int32_t* cols = product.cols.get();
  const int32_t rows = product.shape.rows();
  ForEachEntry(device, product, [=] TF_CSR_DEVICE(int32_t tall_row, int64_t entry) {
    const Broadcast::Members members = broadcast(tall_row / rows);
    const int32_t k = winners.in_a[entry];
    winners.in_a[entry] = k == kNoWinner ? k : in_a(members.a, tall_row % rows, k);
    winners.in_b[entry] = k == kNoWinner ? k : in_b(members.b, k, cols[entry]);
  });
}

template <typename Device>
void SparseWinners(const Device& device, const CanonicalCsr& a, const CanonicalCsr& b,
                   const CanonicalCsr& product, const SparseWinnerOptions& options,
                   Winners winners) {
  // Renumbering keeps the entries in their order, and so changes neither positions nor ties.
  Csr left = a, right = b;
  if (options.transpose_b && !options.transpose_a && IsHypersparse(b)) {
    RelabelTogether(device, left, right);
  }
  const Csr by_inner = options.transpose_b ? Transpose(device, right, /*conjugate=*/false) : right;
  Fill(device, winners.in_a, product.nnz, kNoWinner);
  VisitOrderedSemiring(a.dtype, options.semiring, [&](auto zero, auto semiring) {
    OfferInnerIndices<decltype(zero), decltype(semiring)>(device, left, options.transpose_a,
                                                          by_inner, product, winners.in_a);
  });
  FindOperandEntries(device, left, right, product, options, winners);
}

}  // namespace tf_csr_ops
