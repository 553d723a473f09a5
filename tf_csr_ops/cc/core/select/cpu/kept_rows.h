#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <deque>
#include <new>
#include <utility>
#include <vector>

#include "tf_csr_ops/cc/core/device/cpu/device.h"
#include "tf_csr_ops/cc/core/device/new_entries.h"
#include "tf_csr_ops/cc/core/format/format.h"
#include "tf_csr_ops/cc/core/select/cpu/block_store.h"
#include "tf_csr_ops/cc/core/select/select.h"

namespace tf_csr_ops::cpu {

// Builds a matrix whose rows' sizes are known only once they are formed.
template <typename T>
class KeptRows {
 public:
  KeptRows(const Device& device, const Shape& shape, DType dtype)
      : device_(device),
        shape_(shape),
        dtype_(dtype),
        row_pointers_(Allocate<int64_t>(device.allocator(), shape.tall_rows() + int64_t{1})) {}

  // Calls select(worker, begin, end, keep) on each chunk of tall rows that `starts` bounds, with a
  // copy of `fresh` for each thread. It must call keep(tall_row, entries) on each row in turn.
  template <typename Worker, typename Select>
  CanonicalCsr Collect(const std::vector<int32_t>& starts, const Worker& fresh, Select select) {
    struct Entry {
      int32_t col;
      T value;
    };
    BlockStore<Entry> store;
    std::vector<Array<Entry>> chunks(starts.size() - 1);
    int64_t* pointers = row_pointers_.get();
    std::atomic<int64_t> total{0};
    const auto form = [&](Worker& worker, int64_t chunk) {
      std::deque<Entry> kept;  // It grows without copies, but is too large to keep for each chunk.
      select(worker, starts[chunk], starts[chunk + 1], [&](int32_t row, const auto& entries) {
        pointers[row + 1] = entries.size();
        for (const auto& entry : entries) kept.push_back({entry.col, entry.value});
      });
      const int64_t before = total.fetch_add(kept.size()), after = before + kept.size();
      if (after / kEntriesPerCheck > before / kEntriesPerCheck) {
        CheckRoomToKeep(device_, after, sizeof(T));
      }
      chunks[chunk] = store.Take(kept.size());
      std::copy(kept.begin(), kept.end(), chunks[chunk].get());
    };
    try {
      RunTasksWith(device_, chunks.size(), fresh, form);
    } catch (const std::bad_alloc&) {
      chunks.clear();
      Fail(ErrorCode::kResourceExhausted, "the result needs room for more than ", total.load(),
           " entries");
    }
    pointers[0] = 0;
    PrefixSum(device_, pointers + 1, shape_.tall_rows());

    const NewEntries<T> result(device_, pointers[shape_.tall_rows()]);
    device_.RunTasks(chunks.size(), [&, write = result.writer()](int64_t chunk, int) {
      const Array<Entry> kept = std::move(chunks[chunk]);
      const int64_t first = pointers[starts[chunk]], count = pointers[starts[chunk + 1]] - first;
      for (int64_t i = 0; i < count; ++i) {
        write(first + i, kept[i].col, [&] { return kept[i].value; });
      }
    });
    return AssumeCanonical(device_, result.AsMatrix(shape_, dtype_, row_pointers_));
  }

 private:
  static constexpr int64_t kEntriesPerCheck = 1 << 20;

  const Device& device_;
  Shape shape_;
  DType dtype_;
  Array<int64_t> row_pointers_;
};

}  // namespace tf_csr_ops::cpu
