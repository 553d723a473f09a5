// The accumulator for rows that suit no other: their span is too wide for an array or a bitmap, and
// they cannot go through the sorting network. The sums are kept by slot of a hash table of columns,
// and the entries are sorted at the end.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/device/cpu/column_table.h"
#include "tf_csr_ops/cc/core/device/cpu/scratch.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/accumulators/radix_sort.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/accumulators/sum_scratch.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/chunk_buffer.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/scaled_rows.h"

namespace tf_csr_ops::cpu {

template <typename S, typename Semiring>
class HashAccumulator {
 public:
  explicit HashAccumulator(const Allocator& allocator)
      : table_(allocator), sums_(allocator), entries_(allocator), spare_(allocator) {}

  [[gnu::noinline]] void Form(const ScaledRows<S> b_rows, ColumnRange span,
                              ChunkBuffer<S>& buffer) {
    const int64_t max_entries = std::min<int64_t>(b_rows.terms, span.size());
    S* sums = sums_.Reserve(table_.Reset(max_entries));
    // An entry has its column's offset in the span in its high half, and its slot in the low half.
    // One is written for every term, to avoid a branch, but stays only if the column is new.
    uint64_t* entries = entries_.Reserve(max_entries + 1);
    int64_t count = 0;
    b_rows.template ForEachTerm<Semiring>([&](uint32_t col, S term) {
      const auto [slot, is_new] = table_.Insert(col);
      Semiring::Reduce(sums[slot], term);
      entries[count] = uint64_t{col - span.begin} << 32 | slot;
      count += is_new;
    });
    TF_CSR_ASSERT(count <= max_entries);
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
  SumScratch<S, Semiring> sums_;       // By slot.
  Scratch<uint64_t> entries_, spare_;  // The radix sort moves the entries between these two.
};

}  // namespace tf_csr_ops::cpu
