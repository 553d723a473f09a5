// What a user is told about an op that XLA cannot compile, in the terms of the public functions.
#pragma once

#include <map>
#include <string>

#include "tf_csr_ops/cc/core/base/error.h"

namespace tf_csr_ops::compiled {

// For an op whose result has a number of entries that depends on the data.
[[noreturn]] inline void RejectSizeFromData(const std::string& op) {
  struct Advice {
    std::string function, instead;
  };
  const Advice selected_product{
      "csr.matmul with top_k or threshold",
      "If the entries to keep are known, give them as csr.matmul(a, b, mask=pattern)."};
  const std::string zero_instead =
      "To keep the pattern and zero some values, use m.with_values(tf.where(keep, m.values, 0)).";
  const std::map<std::string, Advice> known = {
      {"TfCsrAdd",
       {"the sum or difference of two sparse matrices (a + b, a - b)",
        "Write (a + b) @ x as a @ x + b @ x. If both have one pattern, use "
        "a.with_values(a.values + b.values). GraphAttention adds self-loops in this way: add them "
        "beforehand, and give it self_loops=False."}},
      {"TfCsrBand", {"csr.triu or csr.tril", zero_instead}},
      {"TfCsrExclude", {"csr.matmul with exclude", "Give a mask that lacks those positions."}},
      {"TfCsrFilter", {"CSRMatrix.filter", zero_instead}},
      {"TfCsrFromDense",
       {"CSRMatrix.from_dense",
        "If the pattern m is known, use m.with_values(tf.gather_nd(x, m.indices))."}},
      {"TfCsrIndex",
       {"the indexing of a matrix's rows or columns (m[rows], m[:, cols])",
        "Write m[rows] @ x as tf.gather(m @ x, rows). Looking up elements, as by m[rows, cols], "
        "does compile."}},
      {"TfCsrKron",
       {"csr.kron of two batches that share a batch axis",
        "It compiles if either factor is a single matrix."}},
      {"TfCsrMakePlan", {"the making of a csr.MatMulPlan", "Calling a plan does compile."}},
      {"TfCsrMatMul",
       {"csr.matmul of two sparse matrices (a @ b)",
        "If the patterns stay the same, make a csr.MatMulPlan outside and call that. Or give the "
        "result's pattern as csr.matmul(a, b, mask=pattern), or write (a @ b) @ x as a @ (b @ "
        "x)."}},
      {"TfCsrMultiply",
       {"the elementwise product of two sparse matrices (a * b)",
        "If both have one pattern, use a.with_values(a.values * b.values)."}},
      {"TfCsrPrune", {"CSRMatrix.prune", "Stored zeros can usually just stay."}},
      {"TfCsrSampleNeighbors",
       {"csr.sample_neighbors", "CSRMatrix.pad gives the sampled blocks a common size."}},
      {"TfCsrSelect", {"CSRMatrix.top_k, or csr.matmul with top_k or threshold", zero_instead}},
      {"TfCsrSelectedDenseMatMul", selected_product},
      {"TfCsrSelectedMatMul", selected_product},
      {"TfCsrSelectedMatMulExcept", selected_product},
  };
  const auto found = known.find(op);
  const Advice advice = found == known.end() ? Advice{op, ""} : found->second;
  Reject("XLA cannot compile ", advice.function,
         ", because the number of entries in the result depends on the data. Compute it outside "
         "the compiled function and pass it in, or set jit_compile=False. ",
         advice.instead);
}

[[noreturn]] inline void RejectPadding() {
  Reject(
      "XLA cannot run a sparse op on a tensor whose size depends on the data. Such are the "
      "results of tf.where and tf.boolean_mask, and of a tf.cond whose branches differ in size. "
      "Compute it outside the compiled function and pass it in, or set jit_compile=False.");
}

[[noreturn]] inline void RejectUnknownShape(const std::string& input) {
  Reject("XLA must know the shape of each sparse matrix when it compiles, but '", input,
         "' is computed as the function runs. Use Python numbers or tf.shape for a constructor's "
         "shape. A matrix that a loop, a condition or an inner tf.function takes or gives needs a "
         "static shape with no unknown dimension.");
}

}  // namespace tf_csr_ops::compiled
