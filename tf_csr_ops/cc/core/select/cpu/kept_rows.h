// Collects the entries that each row keeps into a matrix, on the CPU.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <deque>
#include <new>
#include <utility>
#include <vector>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/device/cpu/device.h"
#include "tf_csr_ops/cc/core/device/new_entries.h"
#include "tf_csr_ops/cc/core/format/format.h"
#include "tf_csr_ops/cc/core/select/cpu/block_store.h"
#include "tf_csr_ops/cc/core/select/select.h"

namespace tf_csr_ops::cpu {

// The size of a row is known only once it has been selected. So the entries of each chunk are set
// aside, and are copied to the result when all chunks are done.
template <typename T>
class KeptRows {
 public:
  KeptRows(const Device& device, const Shape& shape, DType dtype)
      : device_(device),
        shape_(shape),
        dtype_(dtype),
        row_pointers_(Allocate<int64_t>(device.allocator(), shape.tall_rows() + int64_t{1})) {}

  // Calls select(worker, begin, end, keep) on each chunk of tall rows. `starts` has the first row
  // of each chunk and then the end, and `worker` is the thread's own copy of `fresh`. `select` must
  // call keep(tall_row, entries) once on each of its rows, in order, with what BestEntries::Finish
  // gives.
  template <typename Worker, typename Select>
  CanonicalCsr Collect(const std::vector<int32_t>& starts, const Worker& fresh, Select select) {
    struct Entry {
      int32_t col;
      T value;
    };
    BlockStore<Entry> store;
    std::vector<Array<Entry>> chunks(starts.size() - 1);
    int64_t* pointers = row_pointers_.get();
    std::atomic<int64_t> total{0};  // The entries that have been kept so far.
    const auto form = [&](Worker& worker, int64_t chunk) {
      // A deque grows without copying. Its overhead is too large to keep one for each chunk, so the
      // entries move to `store` afterwards.
      std::deque<Entry> kept;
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
    TF_CSR_ASSERT(pointers[shape_.tall_rows()] == total.load());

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
  // The room is checked each time that this many more entries have been kept. With more, memory
  // could grow further past its limit unnoticed. With fewer, more time would go to the checks.
  static constexpr int64_t kEntriesPerCheck = 1 << 20;

  const Device& device_;
  Shape shape_;
  DType dtype_;
  Array<int64_t> row_pointers_;
};

}  // namespace tf_csr_ops::cpu
