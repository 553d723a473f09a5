// From inspected operands and their flags to a Product, on either device.
//
// Like canonicalize.h, this is written over the functions that both cpu/ and cuda/ provide for
// their Device: ForEach, PrefixSum, ReadOnHost, SortByColumn and Transpose.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/canonicalize.h"
#include "tf_csr_ops/cc/core/csr.h"
#include "tf_csr_ops/cc/core/inspect.h"
#include "tf_csr_ops/cc/core/product.h"
#include "tf_csr_ops/cc/core/spgemm.h"

namespace tf_csr_ops {

// Whether an array with an element per column of each member would dwarf the matrix itself.
inline bool IsHypersparse(const Csr& m) {
  const int64_t columns = int64_t{m.shape.members()} * m.shape.cols();
  return columns > 16 * (m.nnz + m.shape.tall_rows()) + (1 << 16);
}

// A matrix with a row for each group of `m`, which holds the columns that the group uses.
template <typename Device>
Csr ColumnsInUse(const Device& device, const Csr& m, RowGroups groups) {
  const auto row_pointers = Allocate<int64_t>(device.allocator(), groups.count() + 1);
  int64_t* pointers = row_pointers.get();
  ForEach(device, groups.count() + 1,
          [=] TF_CSR_HOST_DEVICE(int64_t g) { pointers[g] = g ? groups[g - 1].end : 0; });
  return Canonicalize(device, Csr{Shape({groups.count(), m.shape.cols()}), m.dtype, m.nnz,
                                  row_pointers, m.cols, m.values});
}

// Replaces each column by its position in `dictionary`, or by the dictionary's nnz if it is not
// there. Each group of `m` looks in the dictionary's row of the same index.
template <typename Device>
Csr Relabel(const Device& device, Csr m, RowGroups groups, const Csr& dictionary) {
  const auto labels = Allocate<int32_t>(device.allocator(), m.nnz);
  const RowGroups dictionary_rows = RowGroups::Rows(dictionary);
  const int32_t *known = dictionary.cols.get(), *from = m.cols.get();
  const int32_t missing = dictionary.nnz;
  int32_t* to = labels.get();
  ForEach(device, m.nnz, [=] TF_CSR_HOST_DEVICE(int64_t entry) {
    const EntryRange range = dictionary_rows[groups.GroupOf(entry)];
    const int64_t place = LowerBound(known, range.begin, range.end, from[entry]);
    to[entry] = place < range.end && known[place] == from[entry] ? place : missing;
  });
  m.shape = Shape(m.shape.batch_dims(), m.shape.rows(), missing + 1);
  m.cols = labels;
  return m;
}

// One matrix with the transposes of all members of `m` laid over each other. No two members may
// share a column.
template <typename Device>
Csr TransposeOverlaid(const Device& device, Csr m, bool conjugate) {
  const int32_t rows = m.shape.rows();
  m.shape = Shape({m.shape.tall_rows(), m.shape.cols()});
  Csr result = Transpose(device, m, conjugate);
  const auto cols = Allocate<int32_t>(device.allocator(), m.nnz);
  const int32_t* tall_rows = result.cols.get();
  int32_t* to = cols.get();
  ForEach(device, m.nnz, [=] TF_CSR_HOST_DEVICE(int64_t i) { to[i] = tall_rows[i] % rows; });
  result.shape = Shape({result.shape.rows(), rows});
  result.cols = cols;
  return result;
}

// A times the transpose of a hypersparse B. The transpose would need a row pointer per column, so
// the inner dimension is first renumbered to the columns in use.
template <typename Device>
Product TransposeHypersparse(const Device& device, const Csr& a, const Csr& b, bool conjugate) {
  // Members that pair off each get their own labels; under broadcasting all share the smaller set.
  const bool paired = b.shape.members() > 1 && a.shape.batch_dims() == b.shape.batch_dims();
  const auto groups = paired ? RowGroups::Members : RowGroups::Whole;
  const bool labels_from_b = paired || b.nnz <= a.nnz;
  const Csr& source = labels_from_b ? b : a;
  const Csr dictionary = ColumnsInUse(device, source, groups(source));

  Csr new_a = Relabel(device, a, groups(a), dictionary);
  Csr new_b = Relabel(device, b, groups(b), dictionary);
  // The label for missing columns breaks the order of the other operand's rows.
  Csr& other = labels_from_b ? new_a : new_b;
  other = Canonicalize(device, other);
  return {new_a, paired ? TransposeOverlaid(device, new_b, conjugate)
                        : Transpose(device, new_b, conjugate)};
}

template <typename Device>
Product PrepareProduct(const Device& device, const InspectedCsr& inspected_a,
                       const InspectedCsr& inspected_b, const SpgemmOptions& options) {
  const auto canonical = [&](const InspectedCsr& m) {
    return m.canonical ? m.matrix : Canonicalize(device, m.matrix);
  };
  Csr a = canonical(inspected_a);
  const Csr b = canonical(inspected_b);
  if (options.transform_a != Transform::kNone) {
    a = Transpose(device, a, options.transform_a == Transform::kAdjoint);
  }
  if (options.transform_b == Transform::kNone) return {a, b};
  const bool conjugate = options.transform_b == Transform::kAdjoint;
  if (IsHypersparse(b) && b.nnz < kMaxDimension) {
    return TransposeHypersparse(device, a, b, conjugate);
  }
  return {a, Transpose(device, b, conjugate)};
}

}  // namespace tf_csr_ops
