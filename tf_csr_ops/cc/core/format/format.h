// The storage format: validating it, sorting it, and converting to and from it.
//
// A result may share arrays with an argument. Bare pointers are in the device's memory unless a
// comment says otherwise.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "tf_csr_ops/cc/core/base/csr.h"
#include "tf_csr_ops/cc/core/base/error.h"
#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/device/device.h"

namespace tf_csr_ops {

// From an UncheckedCsr to a Csr, and on to a CanonicalCsr

// What validation has found out about a matrix that passed it.
struct ValidatedCsr {
  std::string_view name;
  Csr matrix;
  bool is_canonical;
};

// Checks all indices of up to three matrices in one parallel pass, and rejects a malformed one with
// a message that names its first fault. On a GPU it waits for the stream once, so an op passes all
// its matrices together. An op that is being captured does not wait: see cuda/stand_in.cuh.
TF_CSR_ON_EACH_DEVICE(std::vector<ValidatedCsr> Validate(const Device& device,
                                                         const std::vector<UncheckedCsr>& inputs));

// Validate, with results that can be given names: `auto [a, b] = ValidateTogether(...)`.
template <typename Device, typename... Inputs>
std::array<ValidatedCsr, sizeof...(Inputs)> ValidateTogether(const Device& device,
                                                             const Inputs&... inputs) {
  std::vector<ValidatedCsr> results = Validate(device, {inputs...});
  auto next = results.begin();
  return {(static_cast<void>(inputs), std::move(*next++))...};
}

// Sorts each row by column, and adds up the values of a repeated column in their stored order.
template <typename Device>
CanonicalCsr Canonicalize(const Device& device, const Csr& m);

// For a matrix that an algorithm has built in canonical order. The sanitizer build verifies that.
template <typename Device>
CanonicalCsr AssumeCanonical(const Device& device, Csr m) {
  TF_CSR_ASSERT(Validate(device, {m.AsUnchecked("a result")})[0].is_canonical);
  return CanonicalCsr::WithoutProof(std::move(m));
}

// Canonicalizes a matrix only if it needs it.
template <typename Device>
CanonicalCsr Canonical(const Device& device, const ValidatedCsr& m) {
  return m.is_canonical ? CanonicalCsr::WithoutProof(m.matrix) : Canonicalize(device, m.matrix);
}

// Both steps, for an op with a single matrix.
template <typename Device>
CanonicalCsr Canonical(const Device& device, const UncheckedCsr& m) {
  return Canonical(device, Validate(device, {m})[0]);
}

// For a matrix that must not be reordered, because a result's values are matched with its entries
// by position.
inline CanonicalCsr RequireCanonical(const ValidatedCsr& m) {
  if (!m.is_canonical) Reject("the columns in each row of ", m.name, " must ascend strictly");
  return CanonicalCsr::WithoutProof(m.matrix);
}

// Sorting and transposing

// A matrix's entries, stably sorted by column within each group of rows.
struct SortedEntries {
  Array<int32_t> cols;
  Array<int64_t> sources;  // The position that each entry had before the sort.
};

TF_CSR_ON_EACH_DEVICE(SortedEntries SortByColumn(const Device& device, const Csr& m,
                                                 RowGroups groups));

// Transposes each member. The entries of a column keep their order, so the result's rows are
// sorted, but a column that is repeated in a row of `m` stays repeated.
TF_CSR_ON_EACH_DEVICE(Csr Transpose(const Device& device, const Csr& m, bool conjugate));

template <typename Device>
CanonicalCsr Transpose(const Device& device, const CanonicalCsr& m, bool conjugate) {
  return AssumeCanonical(device, Transpose(device, static_cast<const Csr&>(m), conjugate));
}

// Other sparse formats

// Copies 64-bit columns to 32 bits. Rejects a column that is outside `shape`.
template <typename Device>
Array<int32_t> NarrowColumns(const Device& device, const Shape& shape, const int64_t* cols,
                             int64_t nnz);

// Converts running row pointers to MemberRowPointers. It writes `row_pointers` and, unless that is
// null, `batch_pointers`, which is on the host and makes a GPU wait for its stream. No member may
// have more than 2^31 - 1 entries, nor may the whole batch if `batch_pointers` is wanted.
TF_CSR_ON_EACH_DEVICE(void ToMemberRowPointers(const Device& device, const Shape& shape,
                                               const int64_t* running, int32_t* row_pointers,
                                               int32_t* batch_pointers));

// Positions in a matrix, as a row-major array of shape [count, rank]. They are not yet checked.
struct CooIndices {
  const int64_t* indices;
  int64_t count;
};

// Indices may come in any order, and the values of a repeated one are summed. Rejects an index that
// is outside `shape`.
template <typename Device>
CanonicalCsr FromCoo(const Device& device, const Shape& shape, DType dtype, CooIndices indices,
                     const void* values);

// Writes the position of each entry, as [nnz, rank] indices.
template <typename Device>
void WriteIndices(const Device& device, const Csr& m, int64_t* indices);

// Writes the value at each index, or zero where there is no entry. Rejects an index that is outside
// the shape.
template <typename Device>
void Gather(const Device& device, const CanonicalCsr& m, CooIndices indices, void* values);

// Dense arrays, which are row-major

// Stores the elements that are not zero, or all of them if `keep_zeros`.
template <typename Device>
CanonicalCsr FromDense(const Device& device, const Shape& shape, DType dtype, const void* dense,
                       bool keep_zeros);

// Drops the entries that are zero.
template <typename Device>
CanonicalCsr Prune(const Device& device, const CanonicalCsr& m);

// Rejects `dims` that do not broadcast to `shape`, or that would widen it.
void CheckSpread(const Dims& dims, const Shape& shape);

// Writes the element of `dense` at each entry of `pattern`. `dims` must pass CheckSpread.
template <typename Device>
void Spread(const Device& device, const Dims& dims, const void* dense, const Csr& pattern,
            void* values);

// Rejects `dims` to which a matrix with this shape and number of entries cannot be summed.
void CheckReduction(const Shape& shape, int64_t nnz, const Dims& dims);

// The adjoint of Spread: sums `m` over the axes that `dims` lacks or has as 1, in a fixed order.
// `dims` must pass CheckReduction.
template <typename Device>
void Reduce(const Device& device, const CanonicalCsr& m, const Dims& dims, void* dense);

}  // namespace tf_csr_ops
