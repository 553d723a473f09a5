// The GPU's products never wait for the host, so they cannot reject a bad index. They put *poison*
// in the sums that it touches instead: a NaN with all bits set, which every semiring passes on.
#pragma once

#include <cstring>

namespace tf_csr_ops::cuda {

// S is a sum, or a pack of sums.
template <typename S>
__device__ S Poison() {
  S value;
  memset(&value, 0xff, sizeof(value));
  return value;
}

}  // namespace tf_csr_ops::cuda
