// Operations that build one pattern from others, or move values between patterns.
//
// Nearly all are written once for both devices. A result may share arrays with an argument, and
// bare pointers are in the device's memory.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tf_csr_ops/cc/core/base/csr.h"
#include "tf_csr_ops/cc/core/base/error.h"
#include "tf_csr_ops/cc/core/format/format.h"

namespace tf_csr_ops {

// Sums and elementwise products

// Batch axes broadcast. Rejects shapes that do not fit, with a message that has the `verb`.
inline Shape ElementwiseShape(const Shape& a, const Shape& b, const char* verb) {
  if (a.rows() != b.rows() || a.cols() != b.cols()) {
    Reject("cannot ", verb, " shapes ", a, " and ", b);
  }
  return Shape(CommonBatchDims({a, b}), a.rows(), a.cols());
}

// The sum of two matrices of one dtype, or the union of two patterns. An entry whose values cancel
// stays stored.
template <typename Device>
CanonicalCsr Add(const Device& device, const CanonicalCsr& a, const CanonicalCsr& b);

// Like Add, but matrices that store the same positions in the same order keep that order, sorted or
// not. Rejects matrices that differ in shape or dtype.
template <typename Device>
Csr AddInStoredOrder(const Device& device, const ValidatedCsr& a, const ValidatedCsr& b);

// The elementwise product of two matrices of one dtype, at the positions that both store.
template <typename Device>
CanonicalCsr Multiply(const Device& device, const CanonicalCsr& a, const CanonicalCsr& b);

// Kronecker products

// Batch axes broadcast. Rejects a result that is beyond the limits of a Shape.
inline Shape KronShape(const Shape& a, const Shape& b) {
  return Shape(CommonBatchDims({a, b}), int64_t{a.rows()} * b.rows(), int64_t{a.cols()} * b.cols());
}

// Whether each member of `a` meets each member of `b`. Then so does each entry, and the product has
// a.nnz * b.nnz of them. Otherwise that depends on how the entries are divided among the members.
inline bool AllMembersMeet(const Shape& a, const Shape& b) {
  return KronShape(a, b).members() == int64_t{a.members()} * b.members();
}

// The Kronecker product of each pair of members. The factors have one dtype.
template <typename Device>
CanonicalCsr Kron(const Device& device, const CanonicalCsr& a, const CanonicalCsr& b);

// Kron's gradient by one factor, the pattern `target`. `weights` has a value for each entry of the
// product. Each entry of `target` gets the sum, over the product's entries that it went into, of
// the weight times the value of `other`. Rejects a `count` of weights that is not the product's
// number of entries.
template <typename Device>
void KronAdjoint(const Device& device, const void* weights, int64_t count,
                 const CanonicalCsr& other, const CanonicalCsr& target, bool target_is_left,
                 void* values);

// Repeating and sampling

// Copies the members of a matrix or pattern until it has `batch_dims`, to which its own batch axes
// must broadcast.
template <typename Device>
Csr RepeatMembers(const Device& device, const Csr& m, const Dims& batch_dims);

// RepeatMembers for a canonical matrix, whose copies are canonical too.
template <typename Device>
CanonicalCsr RepeatCanonical(const Device& device, const CanonicalCsr& m, const Dims& batch_dims) {
  return AssumeCanonical(device, RepeatMembers(device, m, batch_dims));
}

// Rejects a pattern on which a matrix of shape `m` cannot be sampled.
inline void CheckSample(const Shape& m, const Shape& pattern) {
  if (m.rows() != pattern.rows() || m.cols() != pattern.cols()) {
    Reject("cannot sample shape ", m, " on a pattern of shape ", pattern);
  }
  CommonBatchDims({pattern, m});
}

// Writes the value of `m` at each entry of `pattern`, or zero where `m` has none, summed over the
// batch axes that `pattern` lacks. The shapes must pass CheckSample.
template <typename Device>
void Sample(const Device& device, const CanonicalCsr& m, const Csr& pattern, void* values);

// Leaving entries out

// Rejects a pattern that does not broadcast to the shape `m`, or that would widen it.
inline void CheckExclusion(const Shape& m, const Shape& excluded) {
  if (m.rows() != excluded.rows() || m.cols() != excluded.cols() ||
      CommonBatchDims({m, excluded}) != m.batch_dims()) {
    Reject("exclude has shape ", excluded, ", which does not broadcast to the result's ", m);
  }
}

// The entries of `m` at the positions that the pattern `excluded` does not store. The shapes must
// pass CheckExclusion.
template <typename Device>
CanonicalCsr Exclude(const Device& device, const CanonicalCsr& m, const CanonicalCsr& excluded);

// Renumbering columns
//
// A transpose needs a row pointer for each column. A hypersparse matrix is therefore first
// renumbered to the columns that are in use.

// A pattern with a row for each group of `m`, which holds the columns that the group uses.
template <typename Device>
CanonicalCsr ColumnsInUse(const Device& device, const Csr& m, RowGroups groups);

// Replaces each column by its position in `dictionary`, or by the dictionary's nnz if it is not
// there. Each group of `m` looks in the dictionary's row of the same index. A canonical matrix
// stays so if none of its columns is missing.
template <typename Device>
Csr Relabel(const Device& device, Csr m, RowGroups groups, const CanonicalCsr& dictionary);

// Renumbers the columns of two matrices to those that either uses. The order of the columns is
// kept, so a canonical matrix stays canonical.
template <typename Device>
void RelabelTogether(const Device& device, Csr& m, Csr& n);

}  // namespace tf_csr_ops
