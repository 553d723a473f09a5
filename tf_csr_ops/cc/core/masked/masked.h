// A product that is computed only where a mask stores an entry, and the gradients of a product,
// which are such products too. The whole product is never formed.
//
// Each function writes a value for each entry of one of its matrices, in the device's memory. Batch
// axes broadcast, and the values are summed over those that this matrix lacks. An entry that has no
// terms gets the semiring's identity. On a GPU, none of the functions waits for the stream unless
// it has to renumber the columns of a hypersparse matrix.
//
// To read the implementation, start with triangles.h, then plan.h and masked_product.h.
#pragma once

#include "tf_csr_ops/cc/core/base/csr.h"
#include "tf_csr_ops/cc/core/base/dense.h"
#include "tf_csr_ops/cc/core/base/semiring.h"

namespace tf_csr_ops {

struct MaskedOptions {
  bool transpose_a = false;
  bool transpose_b = false;
  // Whether a GPU must give the same bits in each call. The CPU always does.
  bool deterministic = false;
  SemiringName semiring = SemiringName::kPlusTimes;
};

// Rejects shapes that do not fit. The operands of each function below must pass it, and have one
// dtype.
void CheckMaskedProduct(const Shape& a, const Shape& b, const Shape& mask,
                        const MaskedOptions& options);

// Writes the value of A B at each entry of the pattern `mask`.
template <typename Device>
void MaskedProduct(const Device& device, const CanonicalCsr& a, const CanonicalCsr& b,
                   const CanonicalCsr& mask, const MaskedOptions& options, void* values);

// Writes the gradients of sum(incoming * (A B)), where * is elementwise, by the values of `a` and
// of `b`. Nothing is conjugated, and either result may be null. These are the gradients of ordinary
// arithmetic, so any other semiring is rejected.
template <typename Device>
void ProductGradients(const Device& device, const CanonicalCsr& a, const CanonicalCsr& b,
                      const CanonicalCsr& incoming, const MaskedOptions& options, void* by_a,
                      void* by_b);

// MaskedProduct where one operand is dense, in ordinary arithmetic. The matrices need not be
// canonical.
template <typename Device>
void MixedMaskedProduct(const Device& device, Csr sparse, const DenseInput& dense,
                        bool sparse_is_left, Csr mask, const MaskedOptions& options, void* values);

}  // namespace tf_csr_ops
