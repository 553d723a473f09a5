// One radix sort for all groups, on keys that hold the group above the column.
#include <algorithm>
#include <cub/device/device_radix_sort.cuh>

#include "tf_csr_ops/cc/core/device/cuda/launch.cuh"
#include "tf_csr_ops/cc/core/format/format.h"

namespace tf_csr_ops::cuda {

SortedEntries SortByColumn(const Device& device, const Csr& m, RowGroups groups) {
  const int64_t nnz = m.nnz;
  if (nnz == 0) return {};
  const int col_bits = std::max(CeilLog2(m.shape.cols()), 1);
  const auto key_storage = Allocate<uint64_t>(device.allocator(), 2 * nnz);
  // Both halves are one block, so that what stays allocated does not depend on where the sort ends.
  // A dry run does not learn that.
  const auto source_storage = Allocate<int64_t>(device.allocator(), 2 * nnz);
  cub::DoubleBuffer<uint64_t> keys(key_storage.get(), key_storage.get() + nnz);
  cub::DoubleBuffer<int64_t> sources(source_storage.get(), source_storage.get() + nnz);

  ForEach(device, nnz,
          [groups, col_bits, cols = m.cols.get(), keys = keys.Current(),
           sources = sources.Current()] __device__(int64_t entry) {
            keys[entry] = groups.GroupOf(entry) << col_bits | cols[entry];
            sources[entry] = entry;
          });
  RunCub(device, [&](void* workspace, size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(workspace, bytes, keys, sources, nnz, 0,
                                           col_bits + CeilLog2(groups.count()), device.stream());
  });

  const auto sorted_cols = Allocate<int32_t>(device.allocator(), nnz);
  ForEach(device, nnz,
          [col_bits, keys = keys.Current(), cols = sorted_cols.get()] __device__(int64_t i) {
            cols[i] = keys[i] & ((uint64_t{1} << col_bits) - 1);
          });
  return {sorted_cols, Array<int64_t>(source_storage, sources.Current())};
}

}  // namespace tf_csr_ops::cuda
