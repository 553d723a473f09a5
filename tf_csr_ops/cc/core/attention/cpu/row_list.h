// The argument of the vector loops of the CPU's attention.
#pragma once

namespace tf_csr_ops::cpu {

// A few rows of a dense array, wherever they lie.
template <typename T>
struct RowList {
  const T* const* rows;
  // While a loop reads rows[i], it prefetches upcoming[i], which the hardware cannot foresee. These
  // may be the rows themselves.
  const T* const* upcoming;
  int count;
};

}  // namespace tf_csr_ops::cpu
