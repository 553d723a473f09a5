#pragma once

#include <cstdint>
#include <vector>

#include "tf_csr_ops/cc/core/cpu/device.h"
#include "tf_csr_ops/cc/core/product.h"

namespace tf_csr_ops::cpu {

// The rows of a product, cut into runs of equal work. Runs cross the borders of batch members.
class RowChunks {
 public:
  // Overwrites `scratch`, which has one element per row and one more.
  RowChunks(const Device& device, const Product& product, int64_t* scratch);

  // About the number of products, with a charge for each row and each entry of A.
  int64_t work() const { return work_; }
  int64_t count() const { return starts_.size() - 1; }
  int32_t begin(int64_t chunk) const { return starts_[chunk]; }
  int32_t end(int64_t chunk) const { return starts_[chunk + 1]; }
  // Of each chunk, and the end.
  const std::vector<int32_t>& starts() const { return starts_; }

 private:
  int64_t work_;
  std::vector<int32_t> starts_;
};

}  // namespace tf_csr_ops::cpu
