#include "tf_csr_ops/cc/core/cpu/row_chunks.h"

#include <algorithm>

namespace tf_csr_ops::cpu {
namespace {

// In products. Most of it is the mispredicted end of a loop.
constexpr int64_t kWorkPerRow = 8;
constexpr int64_t kWorkPerAEntry = 4;

}  // namespace

RowChunks::RowChunks(const Device& device, const Product& product, int64_t* scratch) {
  const ProductPattern pattern(product);
  const int32_t rows = pattern.tall_rows();
  const int64_t a_row_size = product.a.nnz / std::max(product.a.shape.tall_rows(), 1);
  const int64_t parts = device.TaskCount(rows * (a_row_size + 2));
  int64_t* work_before = scratch;
  work_before[0] = 0;
  device.RunTasks(parts, [&](int64_t part, int) {
    const int32_t begin = PartStart(rows, part, parts), end = PartStart(rows, part + 1, parts);
    pattern.ForEachRow(begin, end, [&](int32_t r, const RowFactors row) {
      int64_t work = kWorkPerRow + kWorkPerAEntry * row.a.size();
      for (int64_t e = row.a.begin; e < row.a.end; ++e) work += pattern.BRow(row, e).size();
      work_before[r + 1] = work;
    });
  });
  PrefixSum(device, work_before + 1, rows);
  work_ = work_before[rows];

  const int64_t chunks = device.TaskCount(work_);
  for (int64_t chunk = 0; chunk <= chunks; ++chunk) {
    const int64_t target = PartStart(work_, chunk, chunks);
    starts_.push_back(std::lower_bound(work_before, work_before + rows, target) - work_before);
  }
}

}  // namespace tf_csr_ops::cpu
