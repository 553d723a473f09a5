#include "tf_csr_ops/cc/core/device/cuda/launch.cuh"
#include "tf_csr_ops/cc/core/format/format.h"

namespace tf_csr_ops::cuda {

void ToMemberRowPointers(const Device& device, const Shape& shape, const int64_t* running,
                         int32_t* row_pointers, int32_t* batch_pointers) {
  // Members and tall rows are each below 2^31, so 32-bit division will do.
  const uint32_t rows = shape.rows(), members = shape.members();
  const int64_t count = batch_pointers ? members + int64_t{1} : 0;
  const auto on_gpu = Allocate<int32_t>(device.allocator(), count);
  int32_t* starts = on_gpu.get();
  ForEach(device, int64_t{members} * (rows + 1), [=] __device__(uint32_t i) {
    const uint32_t member = members == 1 ? 0 : i / (rows + 1);
    const int64_t offset = running[i - member];
    row_pointers[i] = offset - running[member * rows];
    if (!starts) return;
    if (i == 0) starts[0] = 0;
    if (i - member == (member + 1) * rows) starts[member + 1] = offset;
  });
  if (batch_pointers) device.CopyToHost(batch_pointers, starts, count * sizeof(int32_t));
}

}  // namespace tf_csr_ops::cuda
