// An SpMM *gathers* if each row of the result comes from one row of S. It *scatters* if many rows
// of S contribute to one row of the result, as they do with a transpose or a sum over a batch.
//
// This file turns a scatter into a gather by transposing S. Each row of the result then has one
// owner, which needs no atomics and sums in a fixed order.
#pragma once

#include <cstdint>
#include <vector>

#include "tf_csr_ops/cc/core/device/tabulate.h"
#include "tf_csr_ops/cc/core/format/format.h"
#include "tf_csr_ops/cc/core/spmm/links.h"
#include "tf_csr_ops/cc/core/structure/structure.h"

namespace tf_csr_ops {

// The transpose of all members of `s` as one matrix, with a row for each tall row of C and a column
// for each tall row of R. `s` must have all the batch axes of both.
template <typename Device>
Csr TransposeLinks(const Device& device, Csr s, const Shape& r, const Shape& c) {
  const Broadcast others(r, c, s.shape.batch_dims());
  const int32_t rows = s.shape.rows(), columns = s.shape.cols();
  // Stack the members, and replace each column by the tall row of C that it links.
  const auto c_rows = Allocate<int32_t>(device.allocator(), s.nnz);
  const int32_t* cols = s.cols.get();
  int32_t* linked = c_rows.get();
  ForEachEntry(device, s, [=] TF_CSR_DEVICE(int32_t tall_row, int64_t entry) {
    linked[entry] = others(tall_row / rows).b * columns + cols[entry];
  });
  s.shape = Shape({s.shape.tall_rows(), c.tall_rows()});
  s.cols = c_rows;

  // The transpose's columns are tall rows of S. Replace each by the tall row of R that it links.
  Csr transposed = Transpose(device, s, /*conjugate=*/false);
  const int32_t* tall_rows = transposed.cols.get();
  transposed.cols = Tabulate<int32_t>(device, s.nnz, [=] TF_CSR_DEVICE(int64_t entry) {
    return others(tall_rows[entry] / rows).a * rows + tall_rows[entry] % rows;
  });
  transposed.shape = Shape({c.tall_rows(), r.tall_rows()});
  return transposed;
}

// Does what Spmm does, for one that scatters. It validates `a`, because Transpose needs that.
template <typename Device>
void ScatterAsGather(const Device& device, const UncheckedCsr& a, const DenseInput& b,
                     const SpmmOptions& options, const DenseOutput& result) {
  SpmmOptions gathering = options;
  gathering.transpose_a = false;
  const auto gather = [&](const Csr& m, const Shape& b_shape, const Shape& result_shape) {
    Spmm(device, m.AsUnchecked(a.name), {b_shape, b.elements}, gathering,
         {result_shape, result.elements});
  };
  Csr s = Validate(device, {a})[0].matrix;
  // From here on, the product is C = S^T R with `b` as R and `result` as C.
  if (!options.transpose_a) s = Transpose(device, s, /*conjugate=*/false);
  const Dims batch_dims = CommonBatchDims({s.shape, b.shape, result.shape});
  // With no sum over the batch, it is enough to transpose each member.
  if (Shape(batch_dims, 1, 1).members() == result.shape.members()) {
    return gather(Transpose(device, s, /*conjugate=*/false), b.shape, result.shape);
  }
  const Csr links =
      TransposeLinks(device, RepeatMembers(device, s, batch_dims), b.shape, result.shape);
  const int32_t width = b.shape.cols();
  gather(links, Shape({b.shape.tall_rows(), width}), Shape({result.shape.tall_rows(), width}));
}

}  // namespace tf_csr_ops
