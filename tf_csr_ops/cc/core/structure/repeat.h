// Broadcasting a matrix along batch axes, by copying its members.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/format/excerpts.h"
#include "tf_csr_ops/cc/core/structure/structure.h"

namespace tf_csr_ops {

template <typename Device>
Csr RepeatMembers(const Device& device, const Csr& m, const Dims& batch_dims) {
  const Shape shape(batch_dims, m.shape.rows(), m.shape.cols());
  if (shape.members() == m.shape.members()) {
    return Csr::AssumeValid(shape, m.dtype, m.nnz, m.row_pointers, m.cols, m.values);
  }
  const Broadcast source(m.shape, m.shape, batch_dims);
  const CsrView<void> from(m);
  const int32_t rows = shape.rows();
  const Excerpts excerpts = ListExcerpts(device, shape.tall_rows(), [=] TF_CSR_DEVICE(int32_t row) {
    return from.Row(source(row / rows).a * rows + row % rows);
  });
  const int64_t copies = shape.members() / m.shape.members();  // Each member gets as many.
  return CopyExcerpts(device, m, excerpts, shape, m.nnz * copies);
}

}  // namespace tf_csr_ops
