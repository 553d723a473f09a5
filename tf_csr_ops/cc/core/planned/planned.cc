#include "tf_csr_ops/cc/core/planned/planned.h"

#include "tf_csr_ops/cc/core/base/error.h"

namespace tf_csr_ops {

void CheckPlannedPatterns(const PlannedPatterns& patterns) {
  const auto& [a, b, product, transpose_a, transpose_b] = patterns;
  CheckMaskedProduct(a.shape, b.shape, product.shape, {transpose_a, transpose_b});
  if (CommonBatchDims({a.shape, b.shape, product.shape}) != product.shape.batch_dims()) {
    Reject("a product of shape ", product.shape, " lacks batch axes of its operands, of shapes ",
           a.shape, " and ", b.shape);
  }
  for (const UncheckedCsr* m : {&a, &b, &product}) {
    if (m->nnz <= kMaxDimension) continue;
    Reject("a plan takes at most ", kMaxDimension, " entries in a matrix, but ", m->name, " has ",
           m->nnz);
  }
}

}  // namespace tf_csr_ops
