// Gustavson's row-by-row product in two passes: count each row, allocate the result once, then
// fill each row in place. Each row picks the accumulator that suits it.
#include "tf_csr_ops/cc/core/cpu/spgemm.h"

#include <optional>

#include "tf_csr_ops/cc/core/cpu/inspect.h"
#include "tf_csr_ops/cc/core/cpu/kept_rows.h"
#include "tf_csr_ops/cc/core/cpu/packed_rows.h"
#include "tf_csr_ops/cc/core/cpu/row_chunks.h"
#include "tf_csr_ops/cc/core/cpu/row_selector.h"
#include "tf_csr_ops/cc/core/cpu/row_workers.h"
#include "tf_csr_ops/cc/core/cpu/sort.h"
#include "tf_csr_ops/cc/core/cpu/spgemm_eigen.h"
#include "tf_csr_ops/cc/core/cpu/transpose.h"
#include "tf_csr_ops/cc/core/generic/prepare.h"

namespace tf_csr_ops::cpu {
namespace {

// What both passes share.
struct Plan {
  Plan(const Device& device, const Product& product, int64_t* scratch)
      : chunks(device, product, scratch), packed_b(PackRows(device, product.b, chunks.work())) {}

  const PackedRows* packed() const { return packed_b ? &*packed_b : nullptr; }

  RowChunks chunks;
  std::optional<PackedRows> packed_b;
};

// Calls visit(worker, tall_row, factors) on every row, with one Worker per thread.
template <typename Worker, typename Visit>
void ForEachRow(const Device& device, const ProductPattern& pattern, const Plan& plan,
                Visit visit) {
  const Worker fresh(device.allocator(), RowPolicy(plan.chunks.work()), plan.packed());
  RunTasksWith(device, plan.chunks.count(), fresh, [&](Worker& worker, int64_t chunk) {
    pattern.ForEachRow(plan.chunks.begin(chunk), plan.chunks.end(chunk),
                       [&](int32_t row, const RowFactors factors) { visit(worker, row, factors); });
  });
}

// Writes the result's row pointers and returns its nnz.
int64_t CountRows(const Device& device, const Product& product, const Plan& plan,
                  int64_t* row_pointers) {
  const ProductPattern pattern(product);
  row_pointers[0] = 0;
  ForEachRow<RowCounter>(device, pattern, plan, [&](auto& counter, int32_t row, auto factors) {
    row_pointers[row + 1] = factors.a.size() > 0 ? counter.Count(pattern, factors) : 0;
  });
  PrefixSum(device, row_pointers + 1, pattern.tall_rows());
  return row_pointers[pattern.tall_rows()];
}

template <typename T>
void FillRows(const Device& device, const Product& product, const Plan& plan,
              const ResultView<T>& result) {
  const ProductView<T> view(product);
  ForEachRow<RowFiller<T>>(device, view, plan, [&](auto& filler, int32_t row, auto factors) {
    if (factors.a.size() > 0) filler.Fill(view, factors, result.Row(row));
  });
}

Product Prepare(const Device& device, const CsrInput& a, const CsrInput& b,
                const SpgemmOptions& options) {
  SpgemmShape(a, b, options);
  const auto operands = Inspect(device, {{a, "a"}, {b, "b"}});
  return PrepareProduct(device, operands[0], operands[1], options);
}

}  // namespace

void Spgemm(const Device& device, const CsrInput& a, const CsrInput& b,
            const SpgemmOptions& options, const SpgemmResult& result) {
  const Product product = Prepare(device, a, b, options);
  const Plan plan(device, product, result.row_pointers);
  const int64_t nnz = CountRows(device, product, plan, result.row_pointers);

  const ResultEntries entries = result.allocate_entries(nnz);
  PreferHugePages(entries.cols, nnz * sizeof(int32_t));
  PreferHugePages(entries.values, nnz * SizeOf(a.dtype));
  if (options.algorithm == Algorithm::kEigen) {
    return FillWithEigen(device, product, result.row_pointers, entries);
  }
  VisitDType(a.dtype, [&](auto zero) {
    using T = decltype(zero);
    FillRows<T>(device, product, plan,
                {result.row_pointers, entries.cols, static_cast<T*>(entries.values)});
  });
}

Csr SelectedSpgemm(const Device& device, const CsrInput& a, const CsrInput& b,
                   const SpgemmOptions& options, const Selection& selection) {
  const Product product = Prepare(device, a, b, options);
  return VisitRealDType(a.dtype, [&](auto zero) {
    using T = decltype(zero);
    KeptRows<T> kept(device, product.shape(), a.dtype);
    const Plan plan(device, product, kept.scratch());
    const ProductView<T> view(product);
    const RowSelector<T> fresh(device.allocator(), RowPolicy(plan.chunks.work()), plan.packed(),
                               selection);
    return kept.Collect(plan.chunks.starts(), fresh,
                        [&](RowSelector<T>& selector, int32_t begin, int32_t end, auto keep) {
                          view.ForEachRow(begin, end, [&](int32_t row, const RowFactors factors) {
                            keep(row, selector.Select(view, factors));
                          });
                        });
  });
}

}  // namespace tf_csr_ops::cpu
