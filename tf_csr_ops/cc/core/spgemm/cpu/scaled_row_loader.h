#pragma once

#include <algorithm>
#include <cstdint>

#include "tf_csr_ops/cc/core/device/cpu/scratch.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/scaled_rows.h"
#include "tf_csr_ops/cc/core/spgemm/product.h"

namespace tf_csr_ops::cpu {

// Looks up the rows of B that entries of A select. Each load replaces the terms of the one before.
template <typename S>
class TermLoader {
 public:
  // Short rows are loaded together, as a *window* of up to this many entries of A. One loop over
  // all of them overlaps their cache misses, and does not mispredict the end of each row.
  static constexpr int kWindow = 128;

  TermLoader(const Allocator& allocator, const Product& product)
      : view_(product), prefetches_(view_.b_nnz > kCachedEntries), storage_(allocator) {}

  Terms<S> LoadRow(const RowRun& run, int32_t row) {
    return Load(run, run.Entries(row, row + 1), [](int64_t, int32_t, int64_t) {});
  }

  // The part of the row that falls in `cols`.
  Terms<S> LoadRow(const RowRun& run, int32_t row, ColumnRange cols) {
    const Terms<S> whole = LoadRow(run, row);
    int64_t count = 0, products = 0;
    for (const Term<S> term : whole) {
      const int64_t begin =
          LowerBound(view_.b_cols, term.begin, term.begin + term.size, cols.begin);
      const int32_t size =
          LowerBound(view_.b_cols, begin, term.begin + term.size, cols.end) - begin;
      terms_[count] = {begin, size, term.scale};
      count += size > 0;
      products += size;
    }
    return Slice(0, count, products);
  }

  void LoadWindow(const RowRun& run, EntryRange entries) {
    window_begin_ = entries.begin;
    Load(run, entries, [this](int64_t index, int32_t terms, int64_t products) {
      terms_before_[index + 1] = terms;
      products_before_[index + 1] = products;
    });
  }

  // Of entries in the window.
  Terms<S> operator[](EntryRange entries) const {
    const int64_t begin = entries.begin - window_begin_, end = entries.end - window_begin_;
    return Slice(terms_before_[begin], terms_before_[end],
                 products_before_[end] - products_before_[begin]);
  }

 private:
  static constexpr int64_t kCachedEntries = 1 << 15;  // A smaller B needs no prefetching.
  static constexpr int64_t kAhead = 16, kEntriesPerLine = 16;

  // Calls record(index, terms, products) with the totals after each entry.
  template <typename Record>
  Terms<S> Load(const RowRun& run, EntryRange entries, Record record) {
    Term<S>* terms = terms_ = storage_.Reserve(std::max<int64_t>(entries.size(), kWindow));
    const int32_t* a_cols = view_.a_cols + entries.begin;
    const S* a_values = view_.a_values + entries.begin;
    const int64_t* b_rows = run.b_row_pointers;
    const bool looks_ahead = prefetches_ && entries.end + kAhead <= view_.a_nnz;
    int64_t count = 0, products = 0;
    for (int64_t i = 0; i < entries.size(); ++i) {
      const int64_t begin = b_rows[a_cols[i]], end = b_rows[a_cols[i] + 1];
      if (looks_ahead) {
        __builtin_prefetch(b_rows + a_cols[i + kAhead]);
        for (const int64_t entry : {begin, std::min(begin + kEntriesPerLine, end - 1)}) {
          __builtin_prefetch(view_.b_cols + entry);
          __builtin_prefetch(view_.b_values + entry);
        }
      }
      terms[count] = {begin, static_cast<int32_t>(end - begin), a_values[i]};
      count += end > begin;
      products += end - begin;
      record(i, count, products);
    }
    return Slice(0, count, products);
  }

  Terms<S> Slice(int64_t begin, int64_t end, int64_t products) const {
    return {terms_ + begin, terms_ + end, products, view_.b_cols, view_.b_values, view_.b_nnz};
  }

  ProductView<S> view_;
  bool prefetches_;
  Scratch<Term<S>> storage_;
  Term<S>* terms_ = nullptr;
  int64_t window_begin_ = 0;
  int32_t terms_before_[kWindow + 1] = {};
  int64_t products_before_[kWindow + 1] = {};
};

}  // namespace tf_csr_ops::cpu
