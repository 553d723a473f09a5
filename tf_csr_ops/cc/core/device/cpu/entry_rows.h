// The row of each entry, for loops that go over entries and know nothing of rows. A loop over each
// row's entries would mispredict the end of most short rows.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tf_csr_ops/cc/core/base/csr.h"

namespace tf_csr_ops::cpu {

// Goes through the rows [begin, end) of valid row pointers, a *window* of entries at a time.
class EntryRows {
 public:
  // The most entries in a window. Smaller ones take more bookkeeping. With larger ones, loading the
  // row pointers overlaps less with the caller's work.
  static constexpr int kWindow = 512;

  EntryRows(const int64_t* row_pointers, int32_t begin, int32_t end)
      : ends_(row_pointers + 1), row_(begin), end_(end) {}

  // The rows of a window's entries, until the next call. Windows must ascend, and not be empty.
  const int32_t* Of(EntryRange window) {
    int32_t row = row_;
    if (ends_[row] < window.begin) {  // Some entries have been passed over.
      row = std::upper_bound(ends_ + row, ends_ + end_, window.begin) - ends_;
    }
    for (int64_t entry = window.begin;; ++row) {
      const int64_t end = std::min(ends_[row], window.end);
      do {  // What goes past the end of the row is overwritten by the next ones.
        std::fill_n(rows_ + (entry - window.begin), kFill, row);
        entry += kFill;
      } while (entry < end);
      if (end == window.end) break;
      entry = end;
    }
    row_ = row;
    return rows_;
  }

 private:
  // How many copies of a row are written at once. More would take more stores for each row. With
  // fewer, more rows would take a branch for the rest.
  static constexpr int kFill = 16;

  const int64_t* ends_;
  int32_t row_, end_;  // No later entry is in a row before row_.
  int32_t rows_[kWindow + kFill];
};

}  // namespace tf_csr_ops::cpu
