// What both devices share of CheckSamePattern.
#pragma once

#include <cstdint>
#include <variant>

#include "tf_csr_ops/cc/core/base/error.h"
#include "tf_csr_ops/cc/core/planned/planned.h"

namespace tf_csr_ops {

// Compares the row pointers and the columns at one index, as far as each array reaches.
struct PatternsDiffer {
  PatternsDiffer(const UncheckedCsr& m, const UncheckedCsr& planned)
      : pointers{std::get<const int64_t*>(m.row_pointers),
                 std::get<const int64_t*>(planned.row_pointers)},
        cols{m.cols, planned.cols},
        rows(m.shape.tall_rows()),
        nnz(m.nnz) {}

  TF_CSR_HOST_DEVICE bool are_shared() const {
    return pointers[0] == pointers[1] && cols[0] == cols[1];
  }
  TF_CSR_HOST_DEVICE int64_t count() const { return rows + 1 > nnz ? rows + 1 : nnz; }
  TF_CSR_HOST_DEVICE bool operator()(int64_t i) const {
    return (i <= rows && pointers[0][i] != pointers[1][i]) || (i < nnz && cols[0][i] != cols[1][i]);
  }

  const int64_t* pointers[2];
  const int32_t* cols[2];
  int64_t rows, nnz;
};

// It waits for a GPU's stream, unless the arrays are shared.
template <typename Device>
void RejectIfDifferent(const Device& device, const UncheckedCsr& m, const UncheckedCsr& planned) {
  const PatternsDiffer differ(m, planned);
  if (differ.are_shared() || FindFirst(device, differ.count(), differ) == differ.count()) return;
  Reject("an operand has its entries at other positions than the plan was made for");
}

}  // namespace tf_csr_ops
