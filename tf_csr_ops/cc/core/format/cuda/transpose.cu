// Sorting the entries stably by their row in the transpose puts them in the order of the transpose.
//
// The time goes into moving memory, and a scattered read wastes most of what it moves. So the keys
// have only 32 bits, and what an entry needs afterwards travels through the sort beside its key.
#include <algorithm>
#include <cstring>
#include <cub/device/device_radix_sort.cuh>

#include "tf_csr_ops/cc/core/device/cuda/entries.cuh"
#include "tf_csr_ops/cc/core/device/cuda/launch.cuh"
#include "tf_csr_ops/cc/core/format/format.h"

namespace tf_csr_ops::cuda {
namespace {

// An entry's *payload* is 64 bits: its row within its member, and above that its value. A value
// that is too wide for that is fetched after the sort, and the payload has its position instead.
template <typename T>
struct Payloads {
  static constexpr int kRowBits = 31;
  static constexpr bool kHoldsValue = sizeof(T) <= sizeof(uint32_t);
  static constexpr int64_t kMaxPositions = int64_t{1} << (64 - kRowBits);

  __device__ uint64_t Of(uint32_t row, int64_t entry) const {
    uint64_t rest = kHoldsValue ? 0 : entry;
    if constexpr (kHoldsValue) {
      const T value = values ? values[entry] : T{};
      memcpy(&rest, &value, sizeof(T));
    }
    return rest << kRowBits | row;
  }

  __device__ static int32_t RowIn(uint64_t payload) { return payload & INT32_MAX; }

  __device__ T ValueIn(uint64_t payload) const {
    const uint64_t rest = payload >> kRowBits;
    if constexpr (kHoldsValue) {
      T value;
      memcpy(&value, &rest, sizeof(T));
      return value;
    } else {
      return values[rest];
    }
  }

  const T* values;  // Null for a pattern.
};

template <typename T>
Csr TransposeAs(const Device& device, const Csr& m, bool conjugate) {
  const Shape shape = m.shape.Transposed();
  const int64_t nnz = m.nnz, rows = shape.tall_rows();
  const Payloads<T> payloads{m.values_as<T>()};
  if (!payloads.kHoldsValue && nnz > payloads.kMaxPositions) {
    Reject("a GPU transposes at most ", payloads.kMaxPositions, " entries of this dtype, not ",
           nnz);
  }
  const auto row_pointers = Allocate<int64_t>(device.allocator(), rows + 1);
  const auto key_storage = Allocate<uint32_t>(device.allocator(), 2 * nnz);
  const auto payload_storage = Allocate<uint64_t>(device.allocator(), 2 * nnz);
  cub::DoubleBuffer<uint32_t> keys(key_storage.get(), key_storage.get() + nnz);
  cub::DoubleBuffer<uint64_t> carried(payload_storage.get(), payload_storage.get() + nnz);

  const uint32_t height = m.shape.rows(), width = m.shape.cols();
  ForEachEntry(device, m,
               [=, cols = m.cols.get(), keys = keys.Current(),
                carried = carried.Current()] __device__(uint32_t tall_row, int64_t entry) {
                 const uint32_t member = tall_row < height ? 0 : tall_row / height;
                 keys[entry] = member * width + cols[entry];
                 carried[entry] = payloads.Of(tall_row - member * height, entry);
               });
  if (nnz > 0 && rows > 1) {
    RunCub(device, [&](void* workspace, size_t& bytes) {
      return cub::DeviceRadixSort::SortPairs(workspace, bytes, keys, carried, nnz, 0,
                                             CeilLog2(rows), device.stream());
    });
  }

  const auto cols = Allocate<int32_t>(device.allocator(), nnz);
  const auto values = Allocate<T>(device.allocator(), m.values ? nnz : 0);
  ForEach(device, std::max(nnz, rows + 1),
          [=, keys = keys.Current(), carried = carried.Current(), pointers = row_pointers.get(),
           cols = cols.get(), values = values.get()] __device__(int64_t i) {
            if (i <= rows) {
              pointers[i] = PartitionPoint(int64_t{0}, nnz, [=](int64_t e) { return keys[e] < i; });
            }
            if (i >= nnz) return;
            const uint64_t payload = carried[i];
            cols[i] = payloads.RowIn(payload);
            if (!payloads.values) return;
            const T value = payloads.ValueIn(payload);
            values[i] = conjugate ? Conjugate(value) : value;
          });
  return Csr::AssumeValid(shape, m.dtype, nnz, row_pointers, cols, values);
}

}  // namespace

Csr Transpose(const Device& device, const Csr& m, bool conjugate) {
  return VisitDType(m.dtype,
                    [&](auto zero) { return TransposeAs<decltype(zero)>(device, m, conjugate); });
}

}  // namespace tf_csr_ops::cuda
