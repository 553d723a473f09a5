// A comparison sort of each group, with whole groups divided between the threads.
#include <algorithm>
#include <numeric>
#include <utility>

#include "tf_csr_ops/cc/core/device/cpu/device.h"
#include "tf_csr_ops/cc/core/format/format.h"

namespace tf_csr_ops::cpu {

SortedEntries SortByColumn(const Device& device, const Csr& m, RowGroups groups) {
  constexpr int64_t kWorkPerEntry = 16;  // For TaskCount: an entry is compared several times.
  const SortedEntries sorted{Allocate<int32_t>(device.allocator(), m.nnz),
                             Allocate<int64_t>(device.allocator(), m.nnz)};
  const int32_t* cols = m.cols.get();
  int64_t* sources = sorted.sources.get();
  const auto first_group_from = [&](int64_t entry) {
    return PartitionPoint(int64_t{0}, groups.count(),
                          [&](int64_t group) { return groups[group].begin < entry; });
  };
  const int64_t parts = device.TaskCount(m.nnz * kWorkPerEntry);
  device.RunTasks(parts, [&](int64_t part, int) {
    const int64_t end_group = first_group_from(PartStart(m.nnz, part + 1, parts));
    for (int64_t g = first_group_from(PartStart(m.nnz, part, parts)); g < end_group; ++g) {
      const auto [begin, end] = groups[g];
      std::iota(sources + begin, sources + end, begin);
      std::sort(sources + begin, sources + end, [cols](int64_t x, int64_t y) {
        return std::pair(cols[x], x) < std::pair(cols[y], y);
      });
      for (int64_t i = begin; i < end; ++i) sorted.cols[i] = cols[sources[i]];
    }
  });
  return sorted;
}

}  // namespace tf_csr_ops::cpu
