// The ops of minibatch/minibatch.h. Each gives a matrix or a pattern, and then the list of its
// columns.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/api/outputs.h"
#include "tf_csr_ops/cc/core/format/format.h"
#include "tf_csr_ops/cc/core/minibatch/minibatch.h"

namespace tf_csr_ops::api {

// Renumbers a pattern whose columns stand for the rows of a table. If sizes are fixed, each entry
// gets a column of its own. It checks the table's shape because a compiler drops assertions.
struct CompactColumnsOp {
  static Signature Declare() {
    return Signature("TfCsrCompactColumns")
        .WithoutValues()
        .Pattern("m", "the matrix")
        .ConstantInput("table_shape", ElementType::kInt32)
        .GivesPattern()
        .Gives({"columns", ElementType::kInt64});
  }

  const Inputs& in;
  UncheckedCsr m = in.Matrix("m");

  OutputShapes Check() const {
    if (const Dims table = in.Sizes("table_shape"); table.empty() || table[0] != m.shape.cols()) {
      Reject("a table of shape ", DimsText(table), " needs a row for each column of shape ",
             m.shape);
    }
    if (!in.settings().sizes_are_fixed) {
      return {{in.Length("m_row_pointers")}, {m.nnz}, {m.shape.rank()}, {kDependsOnData}};
    }
    OutputShapes shapes = PatternShapes(Shape(m.shape.batch_dims(), m.shape.rows(), m.nnz), m.nnz);
    shapes.dims.push_back({m.nnz});
    return shapes;
  }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    const CanonicalCsr canonical = RequireCanonical(Validate(device, {m})[0]);
    const Renumbered result = in.settings().sizes_are_fixed ? ColumnPerEntry(device, canonical)
                                                            : CompactColumns(device, canonical);
    out.AdoptPattern(result.matrix);
    out.Adopt("columns", result.columns, result.matrix.shape.cols());
  }
};

struct SampleNeighborsOp {
  static Signature Declare() {
    return Signature("TfCsrSampleNeighbors")
        .Matrix("m", "the matrix")
        .Input("rows", ElementType::kInt64)
        .ConstantInput("fanout", ElementType::kInt64)
        .Input("seed", ElementType::kInt64)
        .GivesMatrix()
        .Gives({"columns", ElementType::kInt64});
  }

  const Inputs& in;
  UncheckedCsr m = in.Matrix("m");
  NeighborSampling sampling{static_cast<const int64_t*>(in.Tensor("rows").data), in.Length("rows"),
                            in.Scalar<int64_t>("fanout"),
                            static_cast<const int64_t*>(in.Tensor("seed").data)};

  OutputShapes Check() const {
    CheckSampling(m.shape, sampling.fanout);
    if (in.Length("seed") != 2) Reject("seed must have two numbers, not ", in.Length("seed"));
    const Dims unknown{kDependsOnData};
    return {{sampling.count + 1}, unknown, unknown, {m.shape.rank()}, unknown};
  }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    const Renumbered result = SampleNeighbors(device, m, sampling);
    out.AdoptMatrix(result.matrix);
    out.Adopt("columns", result.columns, result.matrix.shape.cols());
  }
};

}  // namespace tf_csr_ops::api
