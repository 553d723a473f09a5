// Both functions find the borders of column blocks by comparing each entry with the one before it.
#include "tf_csr_ops/cc/core/spgemm/cpu/accumulators/block_masks.h"

#include <algorithm>
#include <vector>

#include "tf_csr_ops/cc/core/device/cpu/avx2.h"
#include "tf_csr_ops/cc/core/device/cpu/entries.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/accumulators/column_flags.h"

namespace tf_csr_ops::cpu {
namespace {

TF_CSR_AVX2 void MaskRows(const int64_t* row_pointers, int32_t rows, const int32_t* cols,
                          uint8_t* masks) {
  for (int32_t row = 0; row < rows; ++row) {
    int64_t place = row_pointers[row] - 1;
    uint32_t previous = ~0u, mask = 0;
    for (int64_t e = row_pointers[row], end = row_pointers[row + 1]; e < end; ++e) {
      const uint32_t col = cols[e];
      // A new block moves on to the next place and starts from an empty mask. This is done by
      // arithmetic, because a branch would be unpredictable.
      const uint32_t is_new = BlockOf(col) != previous;
      place += is_new;
      masks[place] = mask = (mask & (is_new - 1)) | 1 << col % kBlockColumns;
      previous = BlockOf(col);
    }
  }
}

}  // namespace

double EntriesPerBlock(const Csr& m) {
  // A larger sample is more exact, but every product pays for it, however small.
  constexpr int64_t kPlaces = 64, kEntriesPerPlace = 16;
  int64_t entries = 1, blocks = 1;
  for (int64_t place = 0; place < kPlaces; ++place) {
    const int64_t begin = PartStart(m.nnz, place, kPlaces) + 1;
    const int64_t end = std::min(begin + kEntriesPerPlace, PartStart(m.nnz, place + 1, kPlaces));
    for (int64_t e = begin; e < end; ++e, ++entries) {
      blocks += BlockOf(m.cols[e]) != BlockOf(m.cols[e - 1]);
    }
  }
  return static_cast<double>(entries) / blocks;
}

Array<const uint8_t> BlockMasks(const Device& device, const Csr& m) {
  const auto masks = Allocate<uint8_t>(device.allocator(), m.nnz);
  PreferHugePages(masks.get(), m.nnz);
  const int32_t rows = m.shape.tall_rows();
  const int64_t parts = device.TaskCount(m.nnz + rows);
  const std::vector<int32_t> starts = CutRows(m.row_pointers.get(), rows, m.nnz, parts);
  device.RunTasks(parts, [&](int64_t part, int) {
    MaskRows(m.row_pointers.get() + starts[part], starts[part + 1] - starts[part], m.cols.get(),
             masks.get());
  });
  return masks;
}

}  // namespace tf_csr_ops::cpu
