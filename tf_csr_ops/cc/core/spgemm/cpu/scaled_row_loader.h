// Looks up the rows of B that entries of A select, and lists them as ScaledRows.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/device/cpu/scratch.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/scaled_rows.h"
#include "tf_csr_ops/cc/core/spgemm/product.h"

namespace tf_csr_ops::cpu {

// One thread's loader. What a load gives is valid until the next load. Empty rows of B are left
// out.
template <typename S>
class ScaledRowLoader {
 public:
  // Short rows are loaded together, as a *bundle* of up to this many consecutive entries of A. One
  // loop over all of them overlaps their cache misses, and does not mispredict the end of each row.
  // A smaller bundle gains less from that; a larger one may lose what it prefetched before it is
  // used.
  static constexpr int kBundleSize = 128;

  ScaledRowLoader(const Allocator& allocator, const Product& product)
      : pattern_(product),
        a_values_(product.a.values_as<S>()),
        b_values_(product.b.values_as<S>()),
        prefetches_(pattern_.b_nnz > kCachedEntries),
        storage_(allocator) {}

  ScaledRows<S> LoadRow(const RowRun& run, int32_t row) {
    return Load(run, run.Entries(row, row + 1), [](int64_t, int32_t, int64_t) {});
  }

  // Only the part of the row that falls in the window `cols`.
  ScaledRows<S> LoadRow(const RowRun& run, int32_t row, ColumnRange cols) {
    const ScaledRows<S> whole = LoadRow(run, row);
    int64_t count = 0, terms = 0;
    for (const ScaledRow<S> b_row : whole) {
      const int64_t begin =
          LowerBound(pattern_.b_cols, b_row.begin, b_row.begin + b_row.size, cols.begin);
      const int32_t size =
          LowerBound(pattern_.b_cols, begin, b_row.begin + b_row.size, cols.end) - begin;
      scaled_rows_[count] = {begin, size, b_row.scale};
      count += size > 0;
      terms += size;
    }
    return Range(0, count, terms);
  }

  // Loads a bundle, whose rows are then read with operator[].
  void LoadBundle(const RowRun& run, EntryRange entries) {
    TF_CSR_ASSERT(entries.size() <= kBundleSize);
    bundle_begin_ = entries.begin;
    Load(run, entries, [this](int64_t index, int32_t count, int64_t terms) {
      scaled_rows_before_[index + 1] = count;
      terms_before_[index + 1] = terms;
    });
  }

  // The scaled rows of some of the entries of A in the loaded bundle.
  ScaledRows<S> operator[](EntryRange entries) const {
    const int64_t begin = entries.begin - bundle_begin_, end = entries.end - bundle_begin_;
    TF_CSR_ASSERT(0 <= begin && begin <= end && end <= kBundleSize);
    return Range(scaled_rows_before_[begin], scaled_rows_before_[end],
                 terms_before_[end] - terms_before_[begin]);
  }

 private:
  // A B of up to this many entries stays in the cache, where prefetching only costs instructions.
  static constexpr int64_t kCachedEntries = 1 << 15;
  // B's row pointers are prefetched this many entries of A ahead. From nearer they arrive late, and
  // from further they may be evicted again.
  static constexpr int64_t kAhead = 16;
  static constexpr int64_t kEntriesPerLine = 16;  // The columns in a cache line.

  // Calls record(index, scaled rows, terms) after each entry of A, with the totals so far.
  template <typename Record>
  ScaledRows<S> Load(const RowRun& run, EntryRange entries, Record record) {
    ScaledRow<S>* b_rows = scaled_rows_ =
        storage_.Reserve(std::max<int64_t>(entries.size(), kBundleSize));
    const int32_t* a_cols = pattern_.a_cols + entries.begin;
    const S* a_values = a_values_ + entries.begin;
    const int64_t* b_row_pointers = run.b_row_pointers;
    const bool looks_ahead = prefetches_ && entries.end + kAhead <= pattern_.a_nnz;
    int64_t count = 0, terms = 0;
    for (int64_t i = 0; i < entries.size(); ++i) {
      const int64_t begin = b_row_pointers[a_cols[i]], end = b_row_pointers[a_cols[i] + 1];
      if (looks_ahead) {
        __builtin_prefetch(b_row_pointers + a_cols[i + kAhead]);
        for (const int64_t entry : {begin, std::min(begin + kEntriesPerLine, end - 1)}) {
          __builtin_prefetch(pattern_.b_cols + entry);
          __builtin_prefetch(b_values_ + entry);
        }
      }
      // An empty row is written too and then overwritten, which avoids an unpredictable branch.
      b_rows[count] = {begin, static_cast<int32_t>(end - begin), a_values[i]};
      count += end > begin;
      terms += end - begin;
      record(i, count, terms);
    }
    return Range(0, count, terms);
  }

  ScaledRows<S> Range(int64_t begin, int64_t end, int64_t terms) const {
    return {scaled_rows_ + begin, scaled_rows_ + end, terms,
            pattern_.b_cols,      b_values_,          pattern_.b_nnz};
  }

  ProductPattern pattern_;
  const S *a_values_, *b_values_;
  bool prefetches_;
  Scratch<ScaledRow<S>> storage_;
  ScaledRow<S>* scaled_rows_ = nullptr;
  int64_t bundle_begin_ = 0;  // The bundle's first entry of A.
  // For each entry of the bundle, the totals of the entries before it.
  int32_t scaled_rows_before_[kBundleSize + 1] = {};
  int64_t terms_before_[kBundleSize + 1] = {};
};

}  // namespace tf_csr_ops::cpu
