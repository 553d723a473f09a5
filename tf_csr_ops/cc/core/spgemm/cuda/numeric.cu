// The numeric phase is one launch of RowsKernel with a NumericPass, and then those for any hubs.
#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/base/semiring.h"
#include "tf_csr_ops/cc/core/spgemm/cuda/accumulators/bitmap_accumulator.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/accumulators/dense_accumulator.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/accumulators/hash_accumulator.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/numeric.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/row_pass.cuh"

namespace tf_csr_ops::cuda {
namespace {

// If the row of A has one entry, the result is a single scaled row, which needs no accumulator.
template <typename T, typename Semiring>
__device__ void CopyScaled(const ProductView<T, Semiring>& view, const RowTask& task,
                           RowOutput<T> out) {
  const int64_t a_entry = task.factors.a.begin, first = view.BRow(task.factors, a_entry).begin;
  TF_CSR_ASSERT(task.factors.a.size() == 1 && view.BRow(task.factors, a_entry).size() == out.size);
  const Sum<T> scale(view.a_values[a_entry]);
  const int32_t* __restrict__ cols = view.b_cols + first;
  const T* __restrict__ values = view.b_values + first;
#pragma unroll 4
  for (uint32_t i = task.team.rank(); i < out.size; i += task.team.size()) {
    const int32_t col = cols[i];
    out.values[i] = T(Semiring::Combine(scale, Sum<T>(values[i])));
    out.cols[i] = col;
  }
}

// The Pass (see row_pass.cuh) that writes the entries of each row.
template <typename T, typename Semiring>
struct NumericPass {
  static constexpr int kSumBytes = sizeof(Sum<T>);

  __device__ void RunLong(const RowTask& task, int32_t row) const {
    const RowOutput<T> out = result.Row(row);
    switch (task.profile.accumulator) {
      case AccumulatorKind::kCopy:
        return CopyScaled(view, task, out);
      case AccumulatorKind::kDense:
        return DenseAccumulator<T, Semiring>::Numeric(view, task, out);
      case AccumulatorKind::kBitmap:
        return BitmapAccumulator::Numeric(view, task, out);
      case AccumulatorKind::kHash:
        return HashAccumulator::Numeric(view, task, out);
    }
  }

  __device__ void RunShort(const ShortRows& rows, int32_t row) const {
    rows.Numeric(view, result, {result.row_pointers[row], result.row_pointers[row + 1]});
  }

  ProductView<T, Semiring> view;
  ResultView<T> result;
  bool deterministic;
};

}  // namespace

void RunNumericPhase(const Device& device, const Product& product, const SymbolicResult& symbolic,
                     const SpgemmOptions& options, const int64_t* row_pointers,
                     ResultEntries entries) {
  TF_CSR_ASSERT(symbolic.outcome == SymbolicOutcome::kDone);
  if (symbolic.nnz == 0) return;
  const BlockLayout layout(device, SizeOfSum(product.a.dtype));
  VisitDType(product.a.dtype, [&](auto zero) {
    using T = decltype(zero);
    const ResultView<T> result{row_pointers, entries.cols, static_cast<T*>(entries.values)};
    VisitSemiring<T>(options.semiring, [&](auto semiring) {
      using Semiring = decltype(semiring);
      const NumericPass<T, Semiring> pass{ProductView<T, Semiring>(product), result,
                                          options.deterministic};
      RunPass(device, pass, symbolic.bins, symbolic.has_long_rows ? layout : layout.ForShortRows());
    });
  });
  if (symbolic.hubs) symbolic.hubs->Numeric(device, product, options, row_pointers, entries);
}

}  // namespace tf_csr_ops::cuda
