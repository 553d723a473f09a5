// Gustavson's row-by-row product in two passes: count each row, allocate the result once, then
// fill each row in place. Each row picks the accumulator that suits it.
#include "tf_csr_ops/cc/core/cpu/spgemm.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "tf_csr_ops/cc/core/cpu/bitmap_accumulator.h"
#include "tf_csr_ops/cc/core/cpu/column_bitmap.h"
#include "tf_csr_ops/cc/core/cpu/hash_accumulator.h"
#include "tf_csr_ops/cc/core/cpu/inspect.h"
#include "tf_csr_ops/cc/core/cpu/packed_rows.h"
#include "tf_csr_ops/cc/core/cpu/row_chunks.h"
#include "tf_csr_ops/cc/core/cpu/short_row.h"
#include "tf_csr_ops/cc/core/cpu/sort.h"
#include "tf_csr_ops/cc/core/cpu/spgemm_eigen.h"
#include "tf_csr_ops/cc/core/cpu/transpose.h"
#include "tf_csr_ops/cc/core/prepare.h"

namespace tf_csr_ops::cpu {
namespace {

// Which accumulator a row takes.
class RowPolicy {
 public:
  explicit RowPolicy(int64_t work)
      : max_bitmap_span_(std::min(work * kBitmapColumnsPerWork, kMaxBitmapSpan)) {}

  static bool IsShortToFill(const RowSummary& row) {
    return row.products <= ShortRow::kMaxProducts;
  }

  // Counting needs no order, so a bitmap overtakes sooner.
  bool IsShortToCount(const RowSummary& row) const {
    return row.products <= ShortRow::kMaxProducts / 2 || (IsShortToFill(row) && !SuitsBitmap(row));
  }

  bool SuitsBitmap(const RowSummary& row) const {
    return row.span.size() <= std::min(max_bitmap_span_, row.products * kColumnsPerProduct);
  }

  template <typename T>
  static bool SuitsSumsByColumn(const RowSummary& row, int32_t entries) {
    return row.span.size() * sizeof(Sum<T>) <= kMaxSumBytes &&
           row.products >= kMinProductsPerSum * entries;
  }

 private:
  // Keeps a thread's scratch to a few megabytes, however wide the product.
  static constexpr int64_t kMaxBitmapSpan = 1 << 24;
  // Zeroing the bitmap at the start must not outweigh a small product.
  static constexpr int64_t kBitmapColumnsPerWork = 256;
  // Beyond this, scanning the bitmap's upper level costs more than hashing and sorting.
  static constexpr int64_t kColumnsPerProduct = 1 << 15;
  // Sums by column are scattered over the span, so they must stay in cache.
  static constexpr size_t kMaxSumBytes = 1 << 20;
  // They make each product cheaper and each entry dearer than sums by rank.
  static constexpr int64_t kMinProductsPerSum = 2;

  int64_t max_bitmap_span_;
};

struct Plan {
  Plan(const Device& device, const Product& product, int64_t* scratch)
      : chunks(device, product, scratch),
        policy(chunks.work()),
        packed_b(PackRows(device, product.b, chunks.work())) {}

  const PackedRows* packed() const { return packed_b ? &*packed_b : nullptr; }

  RowChunks chunks;
  RowPolicy policy;
  std::optional<PackedRows> packed_b;
};

class RowCounter {
 public:
  RowCounter(const Allocator& allocator, const Plan& plan)
      : policy_(plan.policy), bitmap_(allocator, plan.packed()), table_(allocator) {}

  int32_t Count(const ProductPattern& pattern, const RowFactors row) {
    const RowSummary summary = SummarizeRow(
        pattern, row, [&](int64_t entry) { __builtin_prefetch(pattern.b_cols + entry); });
    if (row.a.size() == 1 || summary.products == 0) return summary.products;
    if (policy_.IsShortToCount(summary)) return short_row_.Count(pattern, row);
    if (policy_.SuitsBitmap(summary)) return bitmap_.Count(pattern, row, summary);
    return table_.Count(pattern, row, summary);
  }

 private:
  RowPolicy policy_;
  ShortRow short_row_;
  ColumnBitmap bitmap_;
  ColumnTable table_;
};

template <typename T>
class RowFiller {
 public:
  RowFiller(const Allocator& allocator, const Plan& plan)
      : policy_(plan.policy), bitmap_(allocator, plan.packed()), hash_(allocator) {}

  void Fill(const ProductView<T>& view, const RowFactors row, RowOutput<T> out) {
    if (out.size == 0) return;
    if (row.a.size() == 1) {
      return ForEachProduct(view, row, [&](uint32_t col, Sum<T> product) {
        *out.cols++ = col;
        *out.values++ = T(product);
      });
    }
    const RowSummary summary = SummarizeRow(view, row, [&](int64_t entry) {
      __builtin_prefetch(view.b_cols + entry);
      __builtin_prefetch(view.b_values + entry);
    });
    if (RowPolicy::IsShortToFill(summary)) {
      short_row_.Fill(view, row, out);
    } else if (!policy_.SuitsBitmap(summary)) {
      hash_.Fill(view, row, out);
    } else if (RowPolicy::SuitsSumsByColumn<T>(summary, out.size)) {
      bitmap_.FillByColumn(view, row, summary, out);
    } else {
      bitmap_.FillByRank(view, row, summary, out);
    }
  }

 private:
  RowPolicy policy_;
  ShortRowAccumulator<T> short_row_;
  BitmapAccumulator<T> bitmap_;
  HashAccumulator<T> hash_;
};

// Calls visit(worker, tall_row, factors) on every row, with one Worker per thread.
template <typename Worker, typename Visit>
void ForEachRow(const Device& device, const ProductPattern& pattern, const Plan& plan,
                Visit visit) {
  struct alignas(128) Isolated {  // Threads must not share cache lines.
    Worker worker;
  };
  std::vector<Isolated> workers(std::min<int64_t>(device.threads(), plan.chunks.count()),
                                {Worker(device.allocator(), plan)});
  device.RunTasks(plan.chunks.count(), [&](int64_t chunk, int thread) {
    Worker& worker = workers[thread].worker;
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

}  // namespace

void Spgemm(const Device& device, const CsrInput& a, const CsrInput& b,
            const SpgemmOptions& options, const SpgemmResult& result) {
  SpgemmShape(a, b, options);
  const InspectedCsr inspected_a = Inspect(device, a, "a"), inspected_b = Inspect(device, b, "b");
  const Product product = PrepareProduct(device, inspected_a, inspected_b, options);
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

}  // namespace tf_csr_ops::cpu
