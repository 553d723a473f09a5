// The accumulator for rows whose terms lie close together: an array with a sum for each column of
// the span. Each term goes straight to its sum, and flags its column as an entry of the row.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <utility>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/device/cpu/avx2.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/accumulators/column_flags.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/accumulators/semiring_lanes.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/accumulators/sum_scratch.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/chunk_buffer.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/scaled_rows.h"

namespace tf_csr_ops::cpu {

template <typename S, typename Semiring>
class DenseAccumulator {
 public:
  DenseAccumulator(const Allocator& allocator, bool has_avx2)
      : has_avx2_(has_avx2), flags_(allocator), sums_(allocator) {}

  // Appends the row to the buffer. `b_masks` are B's BlockMasks, or null. They may be given only if
  // each scaled row is a whole row of B.
  void Form(const ScaledRows<S>& b_rows, ColumnRange span, const uint8_t* b_masks,
            ChunkBuffer<S>& buffer) {
    TF_CSR_ASSERT(b_rows.size() > 0 && span.size() > 0);
    const uint32_t first_group = GroupOf(span.begin), first_col = first_group * kGroupColumns;
    const uint32_t groups = GroupOf(span.end - 1) + 1 - first_group;
    const ColumnFlags::Flags flags = flags_.Reset(groups);
    const Row row{sums_.Reserve(groups * kGroupColumns) - first_col, flags.of_columns - first_col,
                  flags.of_groups - first_group};

    const bool flags_groups = span.size() > kColumnsToFlagGroups * b_rows.terms;
    flags_groups ? Reduce<true>(b_rows, b_masks, row) : Reduce<false>(b_rows, b_masks, row);

    const auto room = buffer.Reserve(std::min<int64_t>(b_rows.terms, span.size()));
    if (has_avx2_) {
      buffer.Append(TakeBlocks(flags_.TakeBlocks(flags_groups), first_col, row.sums, room));
    } else {
      buffer.Append(
          TakeSums(flags_.TakeColumns(flags_groups, first_col, room.cols), row.sums, room));
    }
  }

 private:
  using Room = typename ChunkBuffer<S>::Room;

  // Flagging groups costs one more store for each term, and saves searching the empty ones. It pays
  // in a span with more columns for each term than this.
  static constexpr int64_t kColumnsToFlagGroups = 16;

  // The arrays of the row being formed, shifted so that the result's own columns index them.
  struct Row {
    S* sums;
    uint8_t *column_flags, *group_flags;
  };

  // For each block mask, the eight flags of its columns.
  static constexpr auto kBlockFlags = [] {
    std::array<uint64_t, 256> table{};
    for (uint32_t mask = 0; mask < table.size(); ++mask) {
      for (uint32_t bit = 0; bit < kBlockColumns; ++bit) {
        if (mask >> bit & 1) table[mask] |= uint64_t{ColumnFlags::kSet} << 8 * bit;
      }
    }
    return table;
  }();

  template <bool kFlagsGroups>
  static void Reduce(const ScaledRows<S>& b_rows, const uint8_t* b_masks, const Row& row) {
    if constexpr (!kIsComplex<S>) {
      // ReduceBlocks reads up to a vector past the end of a scaled row. They ascend within B, so if
      // that is safe for the last one, it is safe for all.
      const ScaledRow<S>& last = b_rows.last[-1];
      if (b_masks && last.begin + last.size + kBlockColumns <= b_rows.b_nnz) {
        return ReduceBlocks<kFlagsGroups>(b_rows, b_masks, row);
      }
    }
    ReduceTerms<kFlagsGroups>(b_rows, row);
  }

  template <bool kFlagsGroups>
  [[gnu::noinline]] static void ReduceTerms(const ScaledRows<S> b_rows, const Row row) {
    b_rows.ForEachFewEntries([=](S scale, const auto& cols, const S* values) {
      ReduceDistinct<Semiring>(scale, cols, values, row.sums);
      // Stores to one cache line are faster if they follow each other.
      for (const uint64_t col : cols) row.column_flags[col] = ColumnFlags::kSet;
      if constexpr (kFlagsGroups) {
        for (const uint64_t col : cols) row.group_flags[col / kGroupColumns] = ColumnFlags::kSet;
      }
    });
  }

  // Reduces a column block at a time: it loads the next values of B, and deals their terms out to
  // the lanes of their columns. A lane without an entry keeps its old sum. Giving it a neutral
  // value to combine would need a semiring that has one, and even 0 times infinity is NaN.
  template <bool kFlagsGroups>
  TF_CSR_AVX2 [[gnu::noinline]] static void ReduceBlocks(const ScaledRows<S> b_rows,
                                                         const uint8_t* b_masks, const Row row) {
    constexpr uint32_t kWords = sizeof(S) / sizeof(uint32_t), kSize = avx2::kLanes / kWords;
    for (const ScaledRow<S> b_row : b_rows) {
      const uint8_t* masks = b_masks + b_row.begin;
      int64_t entry = b_row.begin;
      do {
        const uint64_t col = static_cast<uint32_t>(b_rows.b_cols[entry]) & -kBlockColumns;
        const uint64_t mask = *masks++;
        uint64_t flags;
        std::memcpy(&flags, row.column_flags + col, sizeof(flags));
        flags |= kBlockFlags[mask];
        std::memcpy(row.column_flags + col, &flags, sizeof(flags));
        if (kFlagsGroups) row.group_flags[col / kGroupColumns] = ColumnFlags::kSet;
        // A block is one vector of floats, or two of doubles.
        for (uint32_t first = 0; first < kBlockColumns; first += kSize) {
          const uint64_t part = mask >> first & ((1 << kSize) - 1);
          const avx2::Words lanes = avx2::kDealt<kWords>[part];
          const avx2::Words terms =
              CombineLanes<Semiring>(b_row.scale, avx2::Load(b_rows.b_values + entry));
          S* sums = row.sums + col + first;
          const avx2::Words before = avx2::Load(sums);
          const avx2::Words after =
              ReduceLanes<Semiring, S>(before, __builtin_shuffle(terms, lanes));
          avx2::Store(sums, avx2::Ints(lanes) < 0 ? before : after);
          entry += __builtin_popcountll(part);
        }
      } while (entry < b_row.begin + b_row.size);
    }
  }

  // The next two functions move the row to `room`, leave the identity behind, and return its size.

  TF_CSR_AVX2 [[gnu::noinline]] static int64_t TakeBlocks(const ColumnFlags::Blocks blocks,
                                                          uint32_t first_col, S* sums,
                                                          const Room room) {
    constexpr bool kFitsVector = sizeof(S) * kBlockColumns == sizeof(avx2::Words);
    int64_t size = 0;
    for (const uint32_t block : blocks) {
      const uint32_t mask = blocks.masks[block], col = first_col + block * kBlockColumns;
      const avx2::Words lanes = avx2::kSetBits[mask];
      avx2::Store(room.cols + size, lanes + col);
      if constexpr (kFitsVector) {
        avx2::Store(room.sums + size, __builtin_shuffle(avx2::Load(sums + col), lanes));
        avx2::Store(sums + col, IdentityLanes<Semiring, S>());
      }
      size += __builtin_popcount(mask);
    }
    return kFitsVector ? size : TakeSums(size, sums, room);
  }

  // The row's `size` columns must be in `room` already.
  static int64_t TakeSums(int64_t size, S* sums, const Room room) {
    for (int64_t i = 0; i < size; ++i) {
      room.sums[i] = std::exchange(sums[room.cols[i]], Semiring::template Identity<S>());
    }
    return size;
  }

  bool has_avx2_;
  ColumnFlags flags_;
  SumScratch<S, Semiring> sums_;
};

}  // namespace tf_csr_ops::cpu
