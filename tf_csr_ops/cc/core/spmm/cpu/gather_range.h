// The argument of the CPU's gathering kernels.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/spmm/cpu/checked_links.h"

namespace tf_csr_ops::cpu {

// What one call of a gathering kernel works on: consecutive rows of one member of S, in one repeat.
template <typename T>
struct GatherRange {
  const CheckedLinks& links;
  const T* values;     // The values of all of S.
  int32_t begin, end;  // The tall rows of S.
  const T* c;          // The member of C that they meet.
  T* r;                // The row of R that `begin` gives. The others follow it.
};

}  // namespace tf_csr_ops::cpu
