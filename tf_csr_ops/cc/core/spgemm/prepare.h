// Turns validated operands into a Product, on either device: it makes them canonical, and applies
// the transposes that the options ask for.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/csr.h"
#include "tf_csr_ops/cc/core/device/tabulate.h"
#include "tf_csr_ops/cc/core/format/format.h"
#include "tf_csr_ops/cc/core/spgemm/product.h"
#include "tf_csr_ops/cc/core/spgemm/spgemm.h"
#include "tf_csr_ops/cc/core/structure/structure.h"

namespace tf_csr_ops {

// Transposes each member of `m`, and lays all the transposes over each other in one matrix. No two
// members may share a column, so each row of the result comes from a single member.
template <typename Device>
CanonicalCsr TransposeOverlaid(const Device& device, Csr m, bool conjugate) {
  const int32_t rows = m.shape.rows();
  m.shape = Shape({m.shape.tall_rows(), m.shape.cols()});
  Csr result = Transpose(device, m, conjugate);
  const int32_t* tall_rows = result.cols.get();
  result.cols = Tabulate<int32_t>(device, m.nnz,
                                  [=] TF_CSR_DEVICE(int64_t i) { return tall_rows[i] % rows; });
  result.shape = Shape({result.shape.rows(), rows});
  return AssumeCanonical(device, result);
}

// Prepares A times the transpose of a hypersparse B. The transpose would need a row pointer for
// each column of B, so the columns in use are first given consecutive *labels*, in both operands.
// That renumbers only the inner dimension, and leaves the product as it is.
template <typename Device>
Product TransposeHypersparse(const Device& device, const CanonicalCsr& a, const CanonicalCsr& b,
                             bool conjugate) {
  // If each member of A meets just one of B, each such pair gets labels of its own. Otherwise all
  // members share one set of labels, taken from the operand with fewer entries.
  const bool paired = b.shape.members() > 1 && a.shape.batch_dims() == b.shape.batch_dims();
  const auto groups = paired ? RowGroups::Members : RowGroups::Whole;
  const bool labels_from_b = paired || b.nnz <= a.nnz;
  const Csr& source = labels_from_b ? b : a;
  const CanonicalCsr dictionary = ColumnsInUse(device, source, groups(source));

  // The other operand may use columns that the dictionary lacks. Those all get one label, which
  // breaks the order of its rows, so it must be made canonical again.
  const auto relabel = [&](const CanonicalCsr& m, bool is_source) {
    const Csr relabelled = Relabel(device, m, groups(m), dictionary);
    return is_source ? AssumeCanonical(device, relabelled) : Canonicalize(device, relabelled);
  };
  const CanonicalCsr new_a = relabel(a, !labels_from_b), new_b = relabel(b, labels_from_b);
  return {new_a, paired ? TransposeOverlaid(device, new_b, conjugate)
                        : Transpose(device, new_b, conjugate)};
}

template <typename Device>
Product PrepareProduct(const Device& device, const ValidatedCsr& validated_a,
                       const ValidatedCsr& validated_b, const SpgemmOptions& options) {
  CanonicalCsr a = Canonical(device, validated_a);
  const CanonicalCsr b = Canonical(device, validated_b);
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
