#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "tf_csr_ops/cc/core/base/semiring.h"
#include "tf_csr_ops/cc/core/masked/cpu/dense_index.h"
#include "tf_csr_ops/cc/core/masked/cpu/hash_index.h"
#include "tf_csr_ops/cc/core/masked/triangles.h"

namespace tf_csr_ops::cpu {

// A search in a row of Y takes about as long as looking up this many of its columns.
inline constexpr int64_t kLookupsPerSearch = 12;

// A run of the target's sums, addressed by the target's entries.
template <typename S>
struct SumWindow {
  S* At(int64_t entry) const { return sums + (entry - first_entry); }

  S* sums;
  int64_t first_entry;
};

// One thread's means of adding the triangles of a row of X to the target's sums.
template <typename Semiring, typename T, Target kTarget>
class TriangleRowSummer {
 public:
  using S = Sum<T>;

  // With kXAndY, windows are of Y's sums, and X's go to `x_sums`.
  TriangleRowSummer(const Allocator& allocator, const Triangles& triangles, int64_t total_work,
                    S* x_sums)
      : view_(triangles),
        x_sums_(x_sums),
        x_nnz_(triangles.x.nnz),
        prefetches_(triangles.y.nnz > kCachedEntries),
        width_(triangles.z.shape.cols()),
        max_span_(std::min<int64_t>(total_work * kColumnsPerWork, kMaxSpanBytes / sizeof(S))),
        dense_index_(allocator),
        hash_index_(allocator) {}

  void Add(const TriangleRow& row, SumWindow<S> window) {
    if (row.x.size() == 0 || row.z.size() == 0) return;
    const ColumnRange span = width_ <= max_span_ ? ColumnRange{0, width_}
                                                 : ColumnRange{view_.z.cols[row.z.begin],
                                                               view_.z.cols[row.z.end - 1] + 1};
    if constexpr (kTarget == Target::kZ) {
      if (span.size() <= max_span_) return AddByScattering(row, span, window);
    } else if constexpr (kIsPlusTimes<Semiring>) {
      if (span.size() <= max_span_) return AddByGathering(row, span, window);
    }
    AddByHashing(row, window);
  }

 private:
  // Keeps a thread's array to a few megabytes, however wide the matrices.
  static constexpr int64_t kMaxSpanBytes = 4 << 20;
  // Zeroing it at the start must not outweigh a small product.
  static constexpr int64_t kColumnsPerWork = 16;
  static constexpr int64_t kCachedEntries = 1 << 15;  // A smaller Y needs no prefetching.
  static constexpr int64_t kAhead = 8;

  // For the target Z. The row's sums move to the dense index, and each term goes to the sum at its
  // column with no test of whether Z stores it. What collects in the gaps is never read.
  [[gnu::noinline, gnu::flatten]] void AddByScattering(const TriangleRow row,
                                                       const ColumnRange span,
                                                       const SumWindow<S> window) {
    const CsrView<T> y = view_.y, z = view_.z;
    S* by_column = dense_index_.Reserve(span.size()) - span.begin;
    dense_index::Write(z.cols, window.At(0), row.z, by_column);
    const bool is_whole = span.size() == width_;
    ForEachX(row, window, [&](int64_t x, EntryRange in_y) {
      if (!is_whole) in_y = Within(in_y, span);
      if (in_y.size() == 0) return;
      const bool is_short = IsShort(in_y, row.z);
      const S scale(view_.x.values[x]);
      if (is_short) return dense_index::Scatter<Semiring>(scale, y, in_y, by_column);
      Search(in_y, row.z, [=](int64_t y_entry, int64_t z_entry) {
        AddTerm(by_column[z.cols[z_entry]], scale, S(y.values[y_entry]));
      });
    });
    dense_index::Read(by_column, z.cols, row.z, window.At(0));
  }

  // For the other targets. The values of Z's row go to the dense index, and each entry of Y takes
  // what is at its column, again with no test. The zeros in the gaps add nothing, unless they meet
  // an infinity or a NaN. In that case the rows are searched instead.
  [[gnu::noinline, gnu::flatten]] void AddByGathering(const TriangleRow row, const ColumnRange span,
                                                      const SumWindow<S> window) {
    static_assert(kIsPlusTimes<Semiring>, "A zero in a gap must give a term that changes no sum.");
    const CsrView<T> y = view_.y, z = view_.z;
    S* by_column = dense_index_.Reserve(span.size()) - span.begin;
    dense_index::Write(z.cols, z.values, row.z, by_column);
    const bool is_whole = span.size() == width_;
    ForEachX(row, window, [&](int64_t x, EntryRange in_y) {
      if (!is_whole) in_y = Within(in_y, span);
      if (in_y.size() == 0) return;
      const bool is_short = IsShort(in_y, row.z);
      if constexpr (kTarget == Target::kX) {
        if (is_short) {
          const S sum = dense_index::Dot(y, in_y, by_column);
          if (IsFinite(sum)) return void(*window.At(x) += sum);
        }
        AddBySearching(x, in_y, row.z, window);
      } else if constexpr (kTarget == Target::kY) {
        const S scale(view_.x.values[x]);
        if (is_short && IsFinite(scale)) {
          return dense_index::Gather(scale, by_column, y.cols, in_y, window.At(0));
        }
        AddBySearching(x, in_y, row.z, window);
      } else {
        const S scale(view_.x.values[x]);
        if (!is_short || !IsFinite(scale)) return AddBySearching(x, in_y, row.z, window);
        const S sum = dense_index::GatherAndDot(scale, by_column, y, in_y, window.At(0));
        if (IsFinite(sum)) return void(x_sums_[x] += sum);
        AddBySearching<Target::kX>(x, in_y, row.z, {x_sums_, 0});
      }
    });
    dense_index::Erase(z.cols, row.z, by_column);
  }

  [[gnu::noinline]] void AddByHashing(const TriangleRow row, const SumWindow<S> window) {
    const uint32_t z_size = row.z.size();
    const auto place_of = hash_index_.Load(view_.z.cols + row.z.begin, z_size);
    ForEachX(row, window, [&](int64_t x, EntryRange y) {
      if (!IsShort(y, row.z)) return AddBySearching(x, y, row.z, window);
      for (int64_t entry = y.begin; entry < y.end; ++entry) {
        const uint32_t place = place_of(view_.y.cols[entry]);
        if (place < z_size) AddTriangle(x, entry, row.z.begin + place, window);
      }
    });
  }

  template <Target kTo = kTarget>
  [[gnu::noinline]] void AddBySearching(int64_t x, EntryRange y, EntryRange z,
                                        const SumWindow<S> window) const {
    Search(y, z, [&](int64_t y_entry, int64_t z_entry) {
      AddTriangle<kTo>(x, y_entry, z_entry, window);
    });
  }

  template <Target kTo = kTarget>
  void AddTriangle(int64_t x, int64_t y, int64_t z, const SumWindow<S>& window) const {
    if constexpr (kSumsX<kTo>) {
      AddTerm(kSumsY<kTo> ? x_sums_[x] : *window.At(x), S(view_.z.values[z]), S(view_.y.values[y]));
    }
    if constexpr (kSumsY<kTo>) AddTerm(*window.At(y), S(view_.x.values[x]), S(view_.z.values[z]));
    if constexpr (kSumsZ<kTo>) AddTerm(*window.At(z), S(view_.x.values[x]), S(view_.y.values[y]));
  }

  // Either value may be the one from A, since Combine is commutative.
  static void AddTerm(S& sum, S one, S other) {
    Semiring::Reduce(sum, Semiring::Combine(one, other));
  }

  // The entries of a row of Y whose columns are in `span`.
  EntryRange Within(EntryRange y, ColumnRange span) const {
    const int32_t* cols = view_.y.cols;
    if (y.size() == 0 || (cols[y.begin] >= span.begin && cols[y.end - 1] < span.end)) return y;
    const int64_t begin = LowerBound(cols, y.begin, y.end, span.begin);
    return {begin, LowerBound(cols, begin, y.end, span.end)};
  }

  static bool IsFinite(S value) {
    if constexpr (kIsComplex<S>) {
      return std::isfinite(value.real) && std::isfinite(value.imag);
    } else {
      return std::isfinite(value);
    }
  }

  static bool IsShort(EntryRange y, EntryRange z) {
    return y.size() <= kLookupsPerSearch * z.size();
  }

  // Calls visit(y_entry, z_entry) on each column that both rows store, in ascending order.
  template <typename Visit>
  void Search(EntryRange y, EntryRange z, Visit visit) const {
    const int32_t *y_cols = view_.y.cols, *z_cols = view_.z.cols;
    for (int64_t in_z = z.begin; in_z < z.end; ++in_z) {
      // Without branches, and each from the start, so that neighbouring searches overlap.
      int64_t in_y = y.begin;
      for (int64_t size = y.size(); size > 1; size -= size / 2) {
        in_y += y_cols[in_y + size / 2] <= z_cols[in_z] ? size / 2 : 0;
      }
      if (y_cols[in_y] == z_cols[in_z]) visit(in_y, in_z);
    }
  }

  // Calls visit(x_entry, the row of Y that it selects).
  template <typename Visit>
  [[gnu::always_inline]] void ForEachX(const TriangleRow& row, const SumWindow<S>& window,
                                       Visit visit) const {
    const bool looks_ahead = prefetches_ && row.x.end + 2 * kAhead <= x_nnz_;
    for (int64_t x = row.x.begin; x < row.x.end; ++x) {
      if (looks_ahead) Prefetch(row, x, window);
      visit(x, row.Y(view_.x.cols[x]));
    }
  }

  // Rows of Y are reached through two dependent loads at random places. Unless this is inlined,
  // GCC finds that it has no effect and drops the call.
  [[gnu::always_inline]] void Prefetch(const TriangleRow& row, int64_t x,
                                       const SumWindow<S>& window) const {
    __builtin_prefetch(row.y_row_pointers + view_.x.cols[x + 2 * kAhead]);
    const EntryRange y = row.Y(view_.x.cols[x + kAhead]);
    for (const int64_t entry : {y.begin, y.end}) {
      __builtin_prefetch(view_.y.cols + entry);
      if constexpr (kSumsY<kTarget>) __builtin_prefetch(window.At(entry));
      if constexpr (kTarget != Target::kY) __builtin_prefetch(view_.y.values + entry);
    }
  }

  TriangleView<T> view_;
  S* x_sums_;
  int64_t x_nnz_;
  bool prefetches_;
  int32_t width_;
  int64_t max_span_;
  Scratch<S> dense_index_;  // Unless Z is the target, all zero between rows.
  HashIndex hash_index_;
};

}  // namespace tf_csr_ops::cpu
