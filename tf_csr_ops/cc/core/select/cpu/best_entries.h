// Selects within one row on the CPU, in a single pass over its entries.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/select/select.h"

namespace tf_csr_ops::cpu {

// Finds the entries of one row that a Selection keeps. For each row, call Start, offer its entries
// in any order, and call Finish.
//
// Candidates pile up to twice the number wanted, and the worse half is then dropped. The worst that
// remains becomes the *bar*, which an entry must beat to be kept. Nearly all later entries fail to,
// and cost one comparison each.
template <typename T>
class BestEntries {
 public:
  struct Entry {
    Key<T> key;
    int32_t col;
    T value;
  };

  explicit BestEntries(const Selection& selection)
      : limits_(selection.limits()), floor_(selection.Floor<T>()) {}

  Key<T> floor() const { return floor_; }

  void Start(int32_t tall_row) {
    entries_.clear();
    top_k_ = limits_[tall_row];
    // No column is below -1, so a key that equals the bar loses. No key exceeds the largest one.
    bar_ = {top_k_ > 0 ? floor_ : ~Key<T>{0}, -1, T{}};
  }

  // The most that the current row may keep.
  size_t top_k() const { return top_k_; }

  // No entry with a lower key can still be kept.
  Key<T> bar() const { return bar_.key; }

  void Offer(int32_t col, T value) {
    const Entry entry{KeyOf(value), col, value};
    if (!IsBetter(entry, bar_)) return;
    entries_.push_back(entry);
    if (entries_.size() == 2 * top_k_) DropWorst();
  }

  void OfferAll(const int32_t* cols, const T* values, int64_t count) {
    for (int64_t i = 0; i < count; ++i) Offer(cols[i], values[i]);
  }

  // The kept entries, in the order of their columns. They are valid until the next Start.
  const std::vector<Entry>& Finish() {
    if (entries_.size() > top_k_) DropWorst();
    const auto by_column = [](const Entry& a, const Entry& b) { return a.col < b.col; };
    if (!std::is_sorted(entries_.begin(), entries_.end(), by_column)) {
      std::sort(entries_.begin(), entries_.end(), by_column);
    }
    return entries_;
  }

 private:
  static constexpr auto IsBetter = [](const Entry& a, const Entry& b) {
    return a.key > b.key || (a.key == b.key && a.col < b.col);
  };

  [[gnu::noinline]] void DropWorst() {
    TF_CSR_ASSERT(top_k_ > 0 && entries_.size() > top_k_);
    std::nth_element(entries_.begin(), entries_.begin() + top_k_ - 1, entries_.end(), IsBetter);
    entries_.resize(top_k_);
    bar_ = entries_.back();
  }

  Selection::RowLimits limits_;
  Key<T> floor_;
  size_t top_k_ = 0;
  Entry bar_{};
  std::vector<Entry> entries_;  // The candidates.
};

}  // namespace tf_csr_ops::cpu
