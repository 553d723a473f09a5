#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "tf_csr_ops/cc/core/cpu/packed_rows.h"
#include "tf_csr_ops/cc/core/cpu/scratch.h"
#include "tf_csr_ops/cc/core/product.h"
#include "tf_csr_ops/cc/core/scalar.h"

namespace tf_csr_ops::cpu {

// The products of one row laid side by side, with the order and the loops of a FactoredRow. Where
// rows of B are very short, a loop over each would mostly mispredict its exit. Here they are copied
// a fixed number of entries at a time, and the excess is overwritten.
template <typename S>
class ExpandedRow {
 public:
  // The columns may be read this far past their end.
  static constexpr int kPadding = 16;

  explicit ExpandedRow(const Allocator& allocator)
      : col_storage_(allocator), product_storage_(allocator) {}

  // `size` is the row's number of products.
  void LoadColumns(const ProductPattern& pattern, const RowFactors row, int64_t size) {
    Load(pattern, row, size, [](int64_t, int64_t, int64_t, auto) {});
  }

  template <typename T>
  void LoadProducts(const ProductView<T>& view, const RowFactors row, int64_t size) {
    S* products = products_ = product_storage_.Reserve(size + kStep);
    const T *a_values = view.a_values, *b_values = view.b_values;
    Load(view, row, size, [=](int64_t a_entry, int64_t b_entry, int64_t place, auto count) {
      const S scale(a_values[a_entry]);
      S step[kStep];  // Cannot overlap the operands, so the loop becomes one vector operation.
      for (int i = 0; i < count; ++i) step[i] = scale * S(b_values[b_entry + i]);
      std::memcpy(products + place, step, count * sizeof(S));
    });
  }

  int64_t size() const { return size_; }
  const int32_t* cols() const { return cols_; }
  const S* products() const { return products_; }

  RowSummary Summarize() const {
    int32_t first = kMaxDimension, last = 0;
    for (int64_t i = 0; i < size_; ++i) {
      first = std::min(first, cols_[i]);
      last = std::max(last, cols_[i]);
    }
    return {size_, {first, last + 1}};
  }

  template <typename Visit>
  void ForEachColumn(Visit visit) const {
    for (const int32_t *col = cols_, *end = col + size_; col < end; ++col) visit(*col);
  }

  template <typename Visit>
  void ForEachMask(Visit visit) const {
    ForEachColumn([&](uint32_t col) { visit(WordOf(col), MaskOf(col)); });
  }

  template <typename Visit>
  void ForEachProduct(Visit visit) const {
    const S* product = products_;
    ForEachColumn([&](uint32_t col) { visit(col, *product++); });
  }

 private:
  static constexpr int kStep = 32 / sizeof(S);
  static_assert(kStep <= kPadding);

  // Calls copy_values(a_entry, b_entry, place, count) along with each copy of columns.
  template <typename CopyValues>
  [[gnu::noinline]] void Load(const ProductPattern& pattern, const RowFactors row, int64_t size,
                              CopyValues copy_values) {
    int32_t* cols = cols_ = col_storage_.Reserve(size + kPadding);
    size_ = size;
    // Held in locals, since memcpy could change anything that is in memory.
    const int32_t *a_cols = pattern.a_cols, *b_cols = pattern.b_cols;
    const int64_t* b_rows = pattern.b_row_pointers + row.b_first_row;
    const int64_t last_whole_step = pattern.b_nnz - kStep;
    for (int64_t e = row.a.begin, place = 0; e < row.a.end; ++e) {
      const EntryRange b{b_rows[a_cols[e]], b_rows[a_cols[e] + 1]};
      const auto copy = [&](int64_t done, auto count) {
        std::memcpy(cols + place + done, b_cols + b.begin + done, count * sizeof(int32_t));
        copy_values(e, b.begin + done, place + done, count);
      };
      if (b.end <= last_whole_step) {
        int64_t done = 0;
        do {
          copy(done, std::integral_constant<int, kStep>());
        } while ((done += kStep) < b.size());
      } else {
        for (int64_t done = 0; done < b.size(); ++done)
          copy(done, std::integral_constant<int, 1>());
      }
      place += b.size();
    }
  }

  Scratch<int32_t> col_storage_;
  Scratch<S> product_storage_;
  int32_t* cols_ = nullptr;
  S* products_ = nullptr;
  int64_t size_ = 0;
};

}  // namespace tf_csr_ops::cpu
