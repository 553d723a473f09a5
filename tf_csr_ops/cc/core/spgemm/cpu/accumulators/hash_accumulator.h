#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "tf_csr_ops/cc/core/device/cpu/column_table.h"
#include "tf_csr_ops/cc/core/device/cpu/scratch.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/accumulators/radix_sort.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/accumulators/sum_scratch.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/chunk_buffer.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/scaled_rows.h"

namespace tf_csr_ops::cpu {

// For a row whose span is too wide for an array: sums by slot of a ColumnTable, then a sort.
template <typename S, typename Semiring>
class HashAccumulator {
 public:
  explicit HashAccumulator(const Allocator& allocator)
      : table_(allocator), sums_(allocator), entries_(allocator), spare_(allocator) {}

  [[gnu::noinline]] void Form(const ScaledRows<S> b_rows, ColumnRange span,
                              ChunkBuffer<S>& buffer) {
    const int64_t most = std::min<int64_t>(b_rows.terms, span.size());
    S* sums = sums_.Reserve(table_.Reset(most));
    uint64_t* entries = entries_.Reserve(most + 1);  // The offset in the span above the slot.
    int64_t count = 0;
    b_rows.template ForEachTerm<Semiring>([&](uint32_t col, S term) {
      const auto [slot, is_new] = table_.Insert(col);
      Semiring::Reduce(sums[slot], term);
      entries[count] = uint64_t{col - span.begin} << 32 | slot;
      count += is_new;
    });
    const uint64_t* sorted =
        SortByHighHalf(entries, spare_.Reserve(count), count, CeilLog2(span.size()));
    const auto room = buffer.Reserve(count);
    for (int64_t i = 0; i < count; ++i) {
      room.cols[i] = span.begin + (sorted[i] >> 32);
      const auto slot = static_cast<uint32_t>(sorted[i]);
      room.sums[i] = std::exchange(sums[slot], Semiring::template Identity<S>());
    }
    buffer.Append(count);
  }

 private:
  ColumnTable table_;
  SumScratch<S, Semiring> sums_;  // By slot.
  Scratch<uint64_t> entries_, spare_;
};

}  // namespace tf_csr_ops::cpu
