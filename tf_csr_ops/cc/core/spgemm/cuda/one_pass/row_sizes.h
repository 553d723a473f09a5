// What the host knows of the rows when it chooses a method (see one_pass.cu).
#pragma once

#include <cstdint>

namespace tf_csr_ops::cuda {

// Numbers of entries in a row.
struct RowSizes {
  int64_t longest_in_a, longest_in_b;
  double mean_in_a, mean_in_b;
  double mean_in_result;  // An estimate.
};

}  // namespace tf_csr_ops::cuda
