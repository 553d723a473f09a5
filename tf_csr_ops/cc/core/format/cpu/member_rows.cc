#include <cstdint>

#include "tf_csr_ops/cc/core/base/shape.h"
#include "tf_csr_ops/cc/core/device/cpu/device.h"
#include "tf_csr_ops/cc/core/format/format.h"

namespace tf_csr_ops::cpu {

void ToMemberRowPointers(const Device& device, const Shape& shape, const int64_t* running,
                         int32_t* row_pointers, int32_t* batch_pointers) {
  constexpr int64_t kRowsPerWork = 4;  // For TaskCount: the loop is vectorised, and so cheap.
  const int64_t rows = shape.rows();
  PreferHugePages(row_pointers, shape.tall_rows() * sizeof(int32_t));
  for (int64_t member = 0; member < shape.members(); ++member) {
    row_pointers[member * (rows + 1)] = 0;
    if (batch_pointers) batch_pointers[member + 1] = running[(member + 1) * rows];
  }
  if (batch_pointers) batch_pointers[0] = 0;
  const int64_t parts = device.TaskCount(shape.tall_rows() / kRowsPerWork);
  device.RunTasks(parts, [&](int64_t part, int) {
    ForEachMemberRun(PartStart(shape.tall_rows(), part, parts),
                     PartStart(shape.tall_rows(), part + 1, parts), rows,
                     [&](int64_t member, int64_t begin, int64_t end) {
                       const int64_t* from = running + member * rows;
                       int32_t* to = row_pointers + member * (rows + 1);
                       for (int64_t row = begin + 1; row <= end; ++row) {
                         to[row] = from[row] - from[0];
                       }
                     });
  });
}

}  // namespace tf_csr_ops::cpu
