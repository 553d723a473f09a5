#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/device/cpu/device.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/fresh_pages.h"
#include "tf_csr_ops/cc/core/spgemm/spgemm.h"

namespace tf_csr_ops::cpu {

// Copies staged entries into a result's fresh arrays, from any thread, in roughly ascending order.
class ResultWriter {
 public:
  // With no room, for a pass that only counts.
  ResultWriter() = default;
  ResultWriter(const Device& device, DType dtype, ResultEntries entries, int64_t capacity);

  // Rounds the sums to the result's type. Entries that do not fit are dropped.
  void Write(int64_t offset, const int32_t* cols, const void* sums, int64_t count) const;

 private:
  DType dtype_{};
  ResultEntries entries_{};
  int64_t capacity_ = 0;
  mutable FreshPages col_pages_, value_pages_;
};

}  // namespace tf_csr_ops::cpu
