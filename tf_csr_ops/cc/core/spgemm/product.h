// A product of two canonical matrices as the kernels of both devices see it: one row of the result
// at a time. Row i of A B is made from the rows k of B for which A stores an entry (i, k), each
// scaled by that entry.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/csr.h"
#include "tf_csr_ops/cc/core/base/host_device.h"
#include "tf_csr_ops/cc/core/base/semiring.h"
#include "tf_csr_ops/cc/core/base/shape.h"

namespace tf_csr_ops {

// The operands of A B. Any transposes have already been applied.
struct Product {
  CanonicalCsr a, b;

  Shape shape() const { return ProductShape(a.shape, false, b.shape, false); }
};

// What one row of the result is made from.
struct RowFactors {
  EntryRange a;         // The entries of A's row. Each selects a row of B by its column.
  int64_t b_first_row;  // The tall row at which B's member starts.
};

// Consecutive rows of one member of the result. Within the run they are numbered from 0.
struct RowRun {
  int32_t first_tall_row, rows;
  const int64_t* a_row_pointers;  // A's row pointers, from the run's first row on.
  const int64_t* b_row_pointers;  // B's row pointers, from the first row of its member on.

  // A's entries in the rows [begin, end).
  EntryRange Entries(int32_t begin, int32_t end) const {
    return {a_row_pointers[begin], a_row_pointers[end]};
  }
};

// What is known of a row of the result without forming it.
struct RowSummary {
  int64_t terms = 0;
  ColumnRange span{kMaxDimension, 0};  // It has a meaning only if there are terms.

  TF_CSR_HOST_DEVICE void Merge(const RowSummary& other) {
    terms += other.terms;
    span.begin = other.span.begin < span.begin ? other.span.begin : span.begin;
    span.end = other.span.end > span.end ? other.span.end : span.end;
  }
};

// The indices of a Product as plain pointers, to be passed to kernels by value.
class ProductPattern {
 public:
  explicit ProductPattern(const Product& product)
      : a_cols(product.a.cols.get()),
        b_cols(product.b.cols.get()),
        b_row_pointers(product.b.row_pointers.get()),
        a_nnz(product.a.nnz),
        b_nnz(product.b.nnz),
        a_row_pointers_(product.a.row_pointers.get()),
        broadcast_(product.a.shape, product.b.shape),
        rows_(product.a.shape.rows()),
        inner_(product.b.shape.rows()),
        tall_rows_(product.shape().tall_rows()),
        cols_(product.b.shape.cols()) {}

  TF_CSR_HOST_DEVICE int32_t tall_rows() const { return tall_rows_; }
  TF_CSR_HOST_DEVICE int32_t cols() const { return cols_; }

  TF_CSR_HOST_DEVICE RowFactors Factors(int32_t tall_row) const {
    // The first member needs no division, so a product of single matrices never pays for one.
    if (tall_row < rows_) return Factors({0, 0}, tall_row);
    return Factors(broadcast_(tall_row / rows_), tall_row % rows_);
  }

  // Calls visit(RowRun) on each member's share of the tall rows [begin, end).
  template <typename Visit>
  void ForEachRun(int32_t begin, int32_t end, Visit visit) const {
    ForEachMemberRun(begin, end, rows_, [&](int32_t member, int32_t first_row, int32_t end_row) {
      const Broadcast::Members source = broadcast_(member);
      visit(RowRun{member * rows_ + first_row, end_row - first_row,
                   a_row_pointers_ + source.a * rows_ + first_row,
                   b_row_pointers + source.b * inner_});
    });
  }

  // The tall row of B that an entry of A selects.
  TF_CSR_HOST_DEVICE int64_t BRowIndex(const RowFactors& row, int64_t a_entry) const {
    return row.b_first_row + a_cols[a_entry];
  }

  TF_CSR_HOST_DEVICE const int64_t* BRowPointers(const RowFactors& row, int64_t a_entry) const {
    return b_row_pointers + BRowIndex(row, a_entry);
  }

  TF_CSR_HOST_DEVICE EntryRange BRow(const RowFactors& row, int64_t a_entry) const {
    const int64_t* pointers = BRowPointers(row, a_entry);
    return {pointers[0], pointers[1]};
  }

  // Summarizes the part of the row that one entry of A contributes.
  TF_CSR_HOST_DEVICE RowSummary Summarize(const RowFactors& row, int64_t a_entry) const {
    const EntryRange b = BRow(row, a_entry);
    if (b_nnz == 0) return {};
    // A branch on whether B's row is empty would be unpredictable. So an empty row reads entry 0,
    // and `keep`, which has all bits set for any other row, discards what was read.
    const int64_t keep = -int64_t{b.size() > 0};
    const int32_t begin = b_cols[b.begin & keep] | (kMaxDimension & ~keep);
    const int32_t end = (b_cols[(b.end - 1) & keep] + 1) & keep;
    return {b.size(), {begin, end}};
  }

  const int32_t* a_cols;
  const int32_t* b_cols;
  const int64_t* b_row_pointers;
  int64_t a_nnz, b_nnz;

 private:
  TF_CSR_HOST_DEVICE RowFactors Factors(Broadcast::Members source, int32_t row) const {
    const int64_t* pointers = a_row_pointers_ + source.a * rows_ + row;
    return {{pointers[0], pointers[1]}, source.b * inner_};
  }

  const int64_t* a_row_pointers_;
  Broadcast broadcast_;
  int32_t rows_;              // Of one member of A, and of the result.
  int32_t inner_;             // The rows of one member of B.
  int32_t tall_rows_, cols_;  // Of the result.
};

// A ProductPattern with the operands' values, and the arithmetic in which they are multiplied.
template <typename T, typename SemiringType>
struct ProductView : ProductPattern {
  using Value = T;
  using Semiring = SemiringType;

  explicit ProductView(const Product& product)
      : ProductPattern(product),
        a_values(product.a.values_as<T>()),
        b_values(product.b.values_as<T>()) {}

  const T* a_values;
  const T* b_values;
};

// Where one row of the result goes.
template <typename T>
struct RowOutput {
  int32_t* cols;
  T* values;
  int32_t size;
};

// A result after the symbolic phase: its row pointers are final, and its entries are allocated.
template <typename T>
struct ResultView {
  const int64_t* row_pointers;
  int32_t* cols;
  T* values;

  TF_CSR_HOST_DEVICE RowOutput<T> Row(int32_t tall_row) const {
    const int64_t begin = row_pointers[tall_row];
    return {cols + begin, values + begin, static_cast<int32_t>(row_pointers[tall_row + 1] - begin)};
  }
};

}  // namespace tf_csr_ops
