// Batched CSR matrices: as callers store them, and as the kernels read them.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>
#include <variant>

#include "tf_csr_ops/cc/core/base/host_device.h"
#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/base/memory.h"
#include "tf_csr_ops/cc/core/base/scalar.h"
#include "tf_csr_ops/cc/core/base/shape.h"

namespace tf_csr_ops {

// Row pointers that restart at zero in each member, as in TensorFlow's variant.
struct MemberRowPointers {
  const int32_t* row_pointers;    // [members * (rows + 1)]
  const int32_t* batch_pointers;  // Each member's first entry, and then nnz. Always on the host.

  bool operator==(const MemberRowPointers& other) const {
    return row_pointers == other.row_pointers && batch_pointers == other.batch_pointers;
  }
};

// The three types below say how much is known about a matrix. An op starts from an UncheckedCsr,
// and the checks of format/format.h lead from each type to the next. The only other way is for an
// algorithm to vouch for a matrix, by a function whose name says so. A kernel's signature therefore
// tells what has been checked, and nothing needs to check it a second time.

// A caller's matrix. Its arrays have the lengths given here, but may hold anything.
struct UncheckedCsr {
  std::string_view name;  // What a message calls it, as in "the mask".
  Shape shape;
  DType dtype;
  int64_t nnz;
  // Running row pointers, as in Csr, or those of TensorFlow's variant.
  std::variant<const int64_t*, MemberRowPointers> row_pointers;
  const int32_t* cols;  // [nnz]
  const void* values;   // [nnz], or null for a pattern
};

// A matrix whose indices are in bounds. Its rows may be unsorted, and may repeat a column. It is a
// *pattern* if it has no values. Copies share the arrays.
class Csr {
 public:
  // For arrays that an algorithm builds from valid matrices. A caller's go through Validate.
  static Csr AssumeValid(Shape shape, DType dtype, int64_t nnz, Array<const int64_t> row_pointers,
                         Array<const int32_t> cols, std::shared_ptr<const void> values) {
    return Csr(std::move(shape), dtype, nnz, std::move(row_pointers), std::move(cols),
               std::move(values));
  }

  template <typename T>
  const T* values_as() const {
    return static_cast<const T*>(values.get());
  }

  Csr WithValues(std::shared_ptr<const void> new_values) const {
    return Csr(shape, dtype, nnz, row_pointers, cols, std::move(new_values));
  }

  UncheckedCsr AsUnchecked(std::string_view name) const {
    return {name, shape, dtype, nnz, row_pointers.get(), cols.get(), values.get()};
  }

  Shape shape;
  DType dtype;
  int64_t nnz;
  // Where the entries of each tall row start, and then nnz. They are *running*: they count on from
  // one member to the next.
  Array<const int64_t> row_pointers;
  Array<const int32_t> cols;
  std::shared_ptr<const void> values;

 private:
  Csr(Shape shape, DType dtype, int64_t nnz, Array<const int64_t> row_pointers,
      Array<const int32_t> cols, std::shared_ptr<const void> values)
      : shape(std::move(shape)),
        dtype(dtype),
        nnz(nnz),
        row_pointers(std::move(row_pointers)),
        cols(std::move(cols)),
        values(std::move(values)) {}
};

// A Csr in which the columns of each row ascend strictly, so that they can be searched and merged.
class CanonicalCsr : public Csr {
 public:
  // Prefer Canonical or AssumeCanonical of format/format.h, which are backed by a check.
  static CanonicalCsr WithoutProof(Csr m) { return CanonicalCsr(std::move(m)); }

 private:
  explicit CanonicalCsr(Csr m) : Csr(std::move(m)) {}
};

// Whether an array with an element for each column of each member would dwarf the matrix itself.
// The factor trades the memory of such an array against the time that it takes to avoid one, by
// sorting and renumbering the columns. An array of up to 2^16 elements is always cheap.
inline bool IsHypersparse(const Csr& m) {
  const int64_t columns = int64_t{m.shape.members()} * m.shape.cols();
  return columns > 16 * (m.nnz + m.shape.tall_rows()) + (1 << 16);
}

inline double MeanRowSize(const Csr& m) {
  return m.nnz == 0 ? 0 : static_cast<double>(m.nnz) / m.shape.tall_rows();
}

// Positions in a matrix's `cols` and `values`.
struct EntryRange {
  int64_t begin, end;

  TF_CSR_HOST_DEVICE int64_t size() const { return end - begin; }
};

// The columns [begin, end).
struct ColumnRange {
  int32_t begin, end;

  TF_CSR_HOST_DEVICE int32_t size() const { return end - begin; }
};

// A Csr as plain pointers, to be passed to kernels by value.
template <typename T>
struct CsrView {
  explicit CsrView(const Csr& m)
      : row_pointers(m.row_pointers.get()), cols(m.cols.get()), values(m.values_as<T>()) {}

  TF_CSR_HOST_DEVICE EntryRange Row(int32_t tall_row) const {
    return {row_pointers[tall_row], row_pointers[tall_row + int64_t{1}]};
  }

  struct Place {
    int64_t entry;  // Where the column is, or would be inserted.
    bool stored;
  };

  // A binary search, for which the matrix must be canonical.
  TF_CSR_HOST_DEVICE Place Find(int32_t tall_row, int32_t col) const {
    const EntryRange row = Row(tall_row);
    const int64_t entry = BranchlessLowerBound(cols, row.begin, row.end, col);
    // Past the row's end it compares the last column, which is less. That needs no branch either.
    return {entry, row.size() > 0 && cols[entry - (entry == row.end)] == col};
  }

  const int64_t* row_pointers;
  const int32_t* cols;
  const T* values;
};

// Divides the tall rows of a matrix into consecutive groups of one size: single rows, members, or
// the whole matrix. Indexing it gives the entries of a group.
class RowGroups {
 public:
  static RowGroups Rows(const Csr& m) { return {m, m.shape.tall_rows(), 1}; }
  static RowGroups Members(const Csr& m) { return {m, m.shape.members(), m.shape.rows()}; }
  static RowGroups Whole(const Csr& m) { return {m, 1, m.shape.tall_rows()}; }
  // `count` is positive, and divides the number of tall rows.
  static RowGroups Runs(const Csr& m, int64_t count) {
    TF_CSR_ASSERT(count > 0 && m.shape.tall_rows() % count == 0);
    return {m, count, m.shape.tall_rows() / count};
  }

  TF_CSR_HOST_DEVICE int64_t count() const { return count_; }

  TF_CSR_HOST_DEVICE EntryRange operator[](int64_t group) const {
    return {row_pointers_[group * rows_], row_pointers_[(group + 1) * rows_]};
  }

  TF_CSR_HOST_DEVICE int64_t GroupOf(int64_t entry) const {
    return PartitionPoint(int64_t{0}, count_ - 1,
                          [&](int64_t group) { return (*this)[group].end <= entry; });
  }

 private:
  RowGroups(const Csr& m, int64_t count, int64_t rows)
      : row_pointers_(m.row_pointers.get()), count_(count), rows_(rows) {}

  const int64_t* row_pointers_;
  int64_t count_, rows_;
};

}  // namespace tf_csr_ops
