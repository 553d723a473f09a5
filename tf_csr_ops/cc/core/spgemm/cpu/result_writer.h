// Copies formed chunks into the arrays of the result.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/device/cpu/device.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/fresh_pages.h"
#include "tf_csr_ops/cc/core/spgemm/spgemm.h"

namespace tf_csr_ops::cpu {

// Any thread may write. It is fastest if the arrays are new and the offsets roughly ascend.
class ResultWriter {
 public:
  // A writer with no room, which drops all entries.
  ResultWriter() = default;
  ResultWriter(const Device& device, DType dtype, ResultEntries entries, int64_t capacity);

  int64_t capacity() const { return capacity_; }

  // Writes `count` entries at `offset`, or none if they do not all fit. The sums have type Sum<T>,
  // and are rounded to the result's type T.
  void Write(int64_t offset, const int32_t* cols, const void* sums, int64_t count) const;

 private:
  DType dtype_{};
  ResultEntries entries_{};
  int64_t capacity_ = 0;
  mutable FreshPages col_pages_, value_pages_;
};

}  // namespace tf_csr_ops::cpu
