#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <utility>

#include "tf_csr_ops/cc/core/product.h"
#include "tf_csr_ops/cc/core/scalar.h"

namespace tf_csr_ops::cpu {

// A row with so few products that the branches of any data structure would dominate. Its products
// are laid side by side and every column is compared with every other, in vector registers.
class ShortRow {
 public:
  static constexpr int kMaxProducts = 64;

  [[gnu::noinline]] int32_t Count(const ProductPattern& pattern, const RowFactors row) {
    Expand(pattern, row, [](int64_t, int64_t, int, auto) {});
    return __builtin_popcountll(Rank());
  }

 protected:
  // Rows of B are copied this many entries at a time; the excess is then overwritten.
  static constexpr int kStep = 8;
  // Rank compares this many columns at a time.
  static constexpr int kLanes = 16;

  // Gathers the row's columns, and calls copy(a_entry, b_entry, place, count) for their values.
  template <typename CopyValues>
  void Expand(const ProductPattern& pattern, const RowFactors row, CopyValues copy_values) {
    int size = 0;
    for (int64_t e = row.a.begin; e < row.a.end; ++e) {
      const EntryRange b = pattern.BRow(row, e);
      const auto copy = [&](int done, auto count) {
        std::memcpy(cols_ + size + done, pattern.b_cols + b.begin + done, count * sizeof(int32_t));
        copy_values(e, b.begin + done, size + done, count);
      };
      if (b.end + kStep <= pattern.b_nnz) {
        int done = 0;
        do {
          copy(done, std::integral_constant<int, kStep>());
        } while ((done += kStep) < b.size());
      } else if (b.size() > 0) {
        copy(0, static_cast<int>(b.size()));
      }
      size += b.size();
    }
    size_ = size;
  }

  // Sets each product's rank to the number of products with a lower column. Equal columns get
  // equal ranks, so the returned set of ranks has one bit per entry of the row.
  uint64_t Rank();

  int size_ = 0;
  alignas(32) int32_t cols_[kMaxProducts + kLanes] = {};
  alignas(32) int32_t ranks_[kMaxProducts];
};

template <typename T>
class ShortRowAccumulator : ShortRow {
 public:
  [[gnu::noinline]] void Fill(const ProductView<T>& view, const RowFactors row,
                              const RowOutput<T> out) {
    Expand(view, row, [&](int64_t a_entry, int64_t b_entry, int place, auto count) {
      const Sum<T> scale(view.a_values[a_entry]);
      const T* __restrict from = view.b_values + b_entry;
      Sum<T>* __restrict to = products_ + place;
      for (int i = 0; i < count; ++i) to[i] = scale * Sum<T>(from[i]);
    });
    const uint64_t ranks = Rank();
    if (out.size == size_) {
      for (int i = 0; i < out.size; ++i) {
        out.cols[ranks_[i]] = cols_[i];
        out.values[ranks_[i]] = T(products_[i]);
      }
      return;
    }
    for (int i = 0, size = size_; i < size; ++i) {
      const int place = __builtin_popcountll(ranks << (63 - ranks_[i])) - 1;
      out.cols[place] = cols_[i];
      sums_[place] += products_[i];
    }
    for (int i = 0; i < out.size; ++i) out.values[i] = T(std::exchange(sums_[i], {}));
  }

 private:
  Sum<T> products_[kMaxProducts + kStep];
  Sum<T> sums_[kMaxProducts] = {};  // All zero between rows.
};

}  // namespace tf_csr_ops::cpu
