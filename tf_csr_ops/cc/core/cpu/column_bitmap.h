#pragma once

#include <cstdint>
#include <utility>

#include "tf_csr_ops/cc/core/cpu/packed_rows.h"
#include "tf_csr_ops/cc/core/cpu/scratch.h"
#include "tf_csr_ops/cc/core/product.h"

namespace tf_csr_ops::cpu {

// The columns of one row as a bitmap over the row's span, which yields them sorted with no sort.
// Where the span is mostly empty, a second level with one bit per word skips the gaps.
class ColumnBitmap {
 public:
  // Bit b of words[w] stands for column (first_word + w) * kWordBits + b.
  struct Marks {
    uint64_t* words;  // The caller must zero the occupied ones.
    uint32_t first_word, word_count;
    const uint32_t* occupied;  // Ascending indices of the nonzero words.
    uint32_t occupied_count;
  };

  explicit ColumnBitmap(const Allocator& allocator)
      : words_(allocator), summary_(allocator), occupied_(allocator) {}

  template <typename Row>
  [[gnu::noinline]] int32_t Count(const Row& row, const RowSummary& summary) {
    const auto [first_word, word_count] = WordsOf(summary.span);
    uint64_t* words = words_.Reserve(word_count);
    int32_t count = 0;
    if (IsCrowded(summary, word_count)) {
      ForEachMask(row, first_word, [=](uint32_t w, uint64_t mask) { words[w] |= mask; });
      for (uint32_t w = 0; w < word_count; ++w) count += TakeCount(words[w]);
      return count;
    }
    uint32_t* touched = occupied_.Reserve(word_count + 1);
    uint32_t touched_count = 0;
    ForEachMask(row, first_word, [&](uint32_t w, uint64_t mask) {
      touched[touched_count] = w;
      touched_count += words[w] == 0;
      words[w] |= mask;
    });
    for (uint32_t i = 0; i < touched_count; ++i) count += TakeCount(words[touched[i]]);
    return count;
  }

  template <typename Row>
  [[gnu::noinline]] Marks Mark(const Row& row, const RowSummary& summary) {
    const auto [first_word, word_count] = WordsOf(summary.span);
    uint64_t* words = words_.Reserve(word_count);
    uint32_t* occupied = occupied_.Reserve(word_count + kBitsPerStep);
    uint32_t count = 0;
    if (IsCrowded(summary, word_count)) {
      ForEachMask(row, first_word, [=](uint32_t w, uint64_t mask) { words[w] |= mask; });
      for (uint32_t w = 0; w < word_count; ++w) {
        occupied[count] = w;
        count += words[w] != 0;
      }
    } else {
      const uint32_t summary_count = CeilDiv<uint32_t>(word_count, kWordBits);
      uint64_t* summary_words = summary_.Reserve(summary_count);
      ForEachMask(row, first_word, [=](uint32_t w, uint64_t mask) {
        words[w] |= mask;
        summary_words[WordOf(w)] |= MaskOf(w);
      });
      for (uint32_t s = 0; s < summary_count; ++s) {
        count += ListBits(std::exchange(summary_words[s], 0), s * kWordBits, occupied + count);
      }
    }
    return {words, first_word, word_count, occupied, count};
  }

  // ListBits may write this many elements past those that it returns.
  static constexpr int kBitsPerStep = 4;

  // Writes base + b for each set bit b, and returns their number. Taking several bits a step,
  // whether they are there or not, makes the loop's exit predictable.
  static int ListBits(uint64_t bits, uint32_t base, uint32_t* out) {
    const int count = __builtin_popcountll(bits);
    do {
      for (int i = 0; i < kBitsPerStep; ++i) {
        *out++ = base + __builtin_ctzll(bits | uint64_t{1} << 63);
        bits &= bits - 1;
      }
    } while (bits);
    return count;
  }

 private:
  static std::pair<uint32_t, uint32_t> WordsOf(ColumnRange span) {
    const uint32_t first = WordOf(span.begin);
    return {first, CeilDiv<uint32_t>(span.end, kWordBits) - first};
  }

  // Whether looking at every word is cheaper than keeping track of those in use.
  static bool IsCrowded(const RowSummary& summary, uint32_t word_count) {
    constexpr int kWordsPerProduct = 2;
    return summary.products * kWordsPerProduct >= word_count;
  }

  static int TakeCount(uint64_t& word) { return __builtin_popcountll(std::exchange(word, 0)); }

  // Calls visit(word - first_word, mask) on the pieces of the row's pattern.
  template <typename Row, typename Visit>
  static void ForEachMask(const Row& row, uint32_t first_word, Visit visit) {
    row.ForEachMask([&](uint32_t word, uint64_t mask) { visit(word - first_word, mask); });
  }

  Scratch<uint64_t> words_, summary_;  // All zero between rows.
  Scratch<uint32_t> occupied_;
};

}  // namespace tf_csr_ops::cpu
