// The operations that are written once, in generic/, for both cpu::Device and cuda::Device.
//
// Matrices must be canonical unless a comment says otherwise, and results are. A result may share
// arrays with an argument. Bare pointers are in the device's memory.
#pragma once

#include <cstdint>
#include <vector>

#include "tf_csr_ops/cc/core/base/csr.h"
#include "tf_csr_ops/cc/core/format/validate.h"
#include "tf_csr_ops/cc/core/spmm/links.h"

namespace tf_csr_ops {

// Untrusted positions in a matrix: [count, rank].
struct CooIndices {
  const int64_t* indices;
  int64_t count;
};

// Sorts rows and sums repeated columns, where that is needed.
template <typename Device>
Csr Canonical(const Device& device, const InspectedCsr& m);

template <typename Device>
Csr CanonicalOf(const Device& device, const NamedInput& input) {
  return Canonical(device, Inspect(device, {input})[0]);
}

// Rejects a column that is outside `shape`.
template <typename Device>
Array<int32_t> NarrowColumns(const Device& device, const Shape& shape, const int64_t* cols,
                             int64_t nnz);

// Indices may come in any order, and repeat. Rejects one that is outside `shape`.
template <typename Device>
Csr FromCoo(const Device& device, const Shape& shape, DType dtype, CooIndices indices,
            const void* values);

// Writes [nnz, rank] indices. `m` need not be canonical.
template <typename Device>
void WriteIndices(const Device& device, const Csr& m, int64_t* indices);

// Writes the value at each index, or zero. Rejects an index that is outside the shape.
template <typename Device>
void Gather(const Device& device, const Csr& m, CooIndices indices, void* values);

// Writes the value at each entry of `pattern`, or zero, summed over the batch axes that `pattern`
// lacks. `pattern` need not be canonical.
template <typename Device>
void Sample(const Device& device, const Csr& m, const Csr& pattern, void* values);

template <typename Device>
Csr FromDense(const Device& device, const Shape& shape, DType dtype, const void* dense,
              bool keep_zeros);

// Drops the entries that are zero.
template <typename Device>
Csr Prune(const Device& device, const Csr& m);

// Writes the element of `dense` at each entry of `pattern`, to whose shape `dims` must broadcast.
template <typename Device>
void Spread(const Device& device, const std::vector<int64_t>& dims, const void* dense,
            const Csr& pattern, void* values);

// The adjoint of Spread: sums `m` over the axes that `dims` lacks, in a fixed order. `dims` must
// pass CheckReduction.
template <typename Device>
void Reduce(const Device& device, const Csr& m, const std::vector<int64_t>& dims, void* dense);

// Repeats the members of a matrix or pattern. Its batch axes must broadcast to `batch_dims`.
template <typename Device>
Csr Repeat(const Device& device, const Csr& m, const std::vector<int64_t>& batch_dims);

// On the union of the patterns. Batch axes broadcast.
template <typename Device>
Csr Add(const Device& device, const Csr& a, const Csr& b);

// Like Add, but matrices that store the same positions in the same order keep that order.
template <typename Device>
Csr AddInStoredOrder(const Device& device, const InspectedCsr& a, const InspectedCsr& b);

// The Kronecker product of each pair of members. Batch axes broadcast.
template <typename Device>
Csr Kron(const Device& device, const Csr& a, const Csr& b);

// The adjoint of Kron by one factor, the pattern `target`. Writes, for each of its entries, the sum
// of `weights` times `other` over the product's entries that it is part of. `weights` has `count`
// elements, one for each entry of the product.
template <typename Device>
void KronAdjoint(const Device& device, const void* weights, int64_t count, const Csr& other,
                 const Csr& target, bool target_is_left, void* values);

struct MaskedOptions {
  bool transpose_a = false;
  bool transpose_b = false;
  // Sum in a fixed order on the GPU. The CPU always does.
  bool deterministic = false;
};

// Writes the product's value at each entry of `mask`, summed over the batch axes that `mask` lacks.
template <typename Device>
void MaskedProduct(const Device& device, const Csr& a, const Csr& b, const Csr& mask,
                   const MaskedOptions& options, void* values);

// Writes the gradients by the values of `a` and `b` of the sum of a product's entries, each times
// that of `incoming`. Nothing is conjugated, and either result may be null.
template <typename Device>
void ProductGradients(const Device& device, const Csr& a, const Csr& b, const Csr& incoming,
                      const MaskedOptions& options, void* by_a, void* by_b);

// MaskedProduct where one operand is dense.
template <typename Device>
void MixedMaskedProduct(const Device& device, Csr sparse, const DenseInput& dense,
                        bool sparse_is_left, Csr mask, const MaskedOptions& options, void* values);

}  // namespace tf_csr_ops
