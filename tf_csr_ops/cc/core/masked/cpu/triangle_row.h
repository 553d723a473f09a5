// The CPU's walk over the triangles of one row of X. The row of Z is indexed by column once, and
// each row of Y that the row of X selects is then intersected with it in one of these ways:
//
//   the row of Y is far longer than that of Z    it is searched for each column of Z
//   the span of Z's row fits a dense index       its columns are looked up there (dense_index.h)
//   otherwise                                    they are looked up in a hash table (hash_index.h)
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/base/semiring.h"
#include "tf_csr_ops/cc/core/masked/cpu/dense_index.h"
#include "tf_csr_ops/cc/core/masked/cpu/hash_index.h"
#include "tf_csr_ops/cc/core/masked/triangles.h"

namespace tf_csr_ops::cpu {

// A search in a row of Y takes about as long as looking up this many of its columns in an index. If
// it is too large, long rows are read whole to find few matches. If it is too small, searches
// replace cheaper lookups.
inline constexpr int64_t kLookupsPerSearch = 12;

// The sums for a range of the target's entries, addressed by entry.
template <typename S>
struct TargetSums {
  S* At(int64_t entry) const { return first + (entry - first_entry); }

  S* first;  // The sum of `first_entry`.
  int64_t first_entry;
};

// Reduces the terms of one row of X at a time into the target's sums. Each thread has its own.
template <typename Semiring, typename T, Target kTarget>
class TriangleRowSummer {
 public:
  using S = Sum<T>;

  // `total_work` is that of the whole walk. With kXAndY, the sums that Add takes are those of Y,
  // and those of X are in `x_sums`. Other targets ignore `x_sums`.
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

  void Add(const TriangleRow& row, TargetSums<S> sums) {
    if (row.x.size() == 0 || row.z.size() == 0) return;
    // A span of all columns is preferred, because no row of Y then has to be cut to fit it.
    const ColumnRange span = width_ <= max_span_ ? ColumnRange{0, width_}
                                                 : ColumnRange{view_.z.cols[row.z.begin],
                                                               view_.z.cols[row.z.end - 1] + 1};
    if constexpr (kCanUseDenseIndex) {
      if (span.size() <= max_span_) return AddByDenseIndex(row, span, sums);
    }
    AddByHashing(row, sums);
  }

 private:
  // The most memory for a thread's dense index. More would miss the cache more often and take more
  // scratch. Less would send more rows to the hash index, which is slower.
  static constexpr int64_t kMaxSpanBytes = 4 << 20;
  // The most columns of a dense index for each unit of the walk's work. With more, zeroing the
  // index at the start could outweigh a small product. With fewer, such a product would hash more
  // rows.
  static constexpr int64_t kColumnsPerWork = 16;
  // A Y with up to this many entries is taken to stay in the cache, and is not prefetched. A higher
  // limit leaves more misses exposed, and a lower one spends prefetches on what is already there.
  static constexpr int64_t kCachedEntries = 1 << 15;
  // How many entries of X ahead a row of Y is prefetched. If it is too few, the row arrives late.
  // If it is too many, the row may be evicted before it is used.
  static constexpr int64_t kAhead = 8;

  // Scattering works in any semiring, but gathering does not. See AddByDenseIndex.
  static constexpr bool kCanUseDenseIndex = kTarget == Target::kZ || kIsPlusTimes<Semiring>;

  // With Z's row in a dense index, no entry of Y needs a test of whether Z stores its column.
  //
  // If Z is the target, the index holds its sums, and terms are scattered into it. What collects in
  // the gaps is never read. Otherwise it holds the values of Z, which are gathered from it. The
  // zeros in the gaps add nothing unless they meet an infinity or a NaN, and in that case the rows
  // are searched instead.
  [[gnu::noinline, gnu::flatten]] void AddByDenseIndex(const TriangleRow row,
                                                       const ColumnRange span,
                                                       const TargetSums<S> sums) {
    static_assert(kCanUseDenseIndex, "A zero from a gap must give a term that changes no sum.");
    const CsrView<T> y = view_.y, z = view_.z;
    S* by_column = dense_index_.Reserve(span.size()) - span.begin;
    if constexpr (kTarget == Target::kZ) {
      dense_index::Write(z.cols, sums.At(0), row.z, by_column);
    } else {
      dense_index::Write(z.cols, z.values, row.z, by_column);
    }
    const bool spans_all = span.size() == width_;
    ForEachX(row, sums, [&](int64_t x, EntryRange in_y) {
      if (!spans_all) in_y = Within(in_y, span);
      if (in_y.size() == 0) return;
      const bool looks_up = PrefersLookups(in_y, row.z);
      if constexpr (kTarget == Target::kX) {
        if (looks_up) {
          const S sum = dense_index::Dot(y, in_y, by_column);
          if (IsFinite(sum)) return void(*sums.At(x) += sum);
        }
        AddBySearching(x, in_y, row.z, sums);
      } else if constexpr (kTarget == Target::kY) {
        const S scale(view_.x.values[x]);
        if (looks_up && IsFinite(scale)) {
          return dense_index::Gather(scale, by_column, y.cols, in_y, sums.At(0));
        }
        AddBySearching(x, in_y, row.z, sums);
      } else if constexpr (kTarget == Target::kXAndY) {
        const S scale(view_.x.values[x]);
        if (!looks_up || !IsFinite(scale)) return AddBySearching(x, in_y, row.z, sums);
        const S sum = dense_index::GatherAndDot(scale, by_column, y, in_y, sums.At(0));
        if (IsFinite(sum)) return void(x_sums_[x] += sum);
        AddBySearching<Target::kX>(x, in_y, row.z, {x_sums_, 0});
      } else {
        const S scale(view_.x.values[x]);
        if (looks_up) return dense_index::Scatter<Semiring>(scale, y, in_y, by_column);
        Search(in_y, row.z, [=](int64_t y_entry, int64_t z_entry) {
          AddTerm(by_column[z.cols[z_entry]], scale, S(y.values[y_entry]));
        });
      }
    });
    if constexpr (kTarget == Target::kZ) {
      dense_index::Read(by_column, z.cols, row.z, sums.At(0));
    } else {
      dense_index::Erase(z.cols, row.z, by_column);
    }
  }

  // Serves every target and every semiring.
  [[gnu::noinline]] void AddByHashing(const TriangleRow row, const TargetSums<S> sums) {
    const uint32_t z_size = row.z.size();
    const auto place_of = hash_index_.Load(view_.z.cols + row.z.begin, z_size);
    ForEachX(row, sums, [&](int64_t x, EntryRange y) {
      if (!PrefersLookups(y, row.z)) return AddBySearching(x, y, row.z, sums);
      for (int64_t entry = y.begin; entry < y.end; ++entry) {
        const uint32_t place = place_of(view_.y.cols[entry]);
        if (place < z_size) AddTriangle(x, entry, row.z.begin + place, sums);
      }
    });
  }

  // Adds the triangles of one entry of X. `kTo` lets a walk for kXAndY redo the sum of X alone.
  template <Target kTo = kTarget>
  [[gnu::noinline]] void AddBySearching(int64_t x, EntryRange y, EntryRange z,
                                        const TargetSums<S> sums) const {
    Search(y, z,
           [&](int64_t y_entry, int64_t z_entry) { AddTriangle<kTo>(x, y_entry, z_entry, sums); });
  }

  // `x`, `y` and `z` are the three entries of a triangle.
  template <Target kTo = kTarget>
  void AddTriangle(int64_t x, int64_t y, int64_t z, const TargetSums<S>& sums) const {
    if constexpr (kSumsX<kTo>) {
      AddTerm(kSumsY<kTo> ? x_sums_[x] : *sums.At(x), S(view_.z.values[z]), S(view_.y.values[y]));
    }
    if constexpr (kSumsY<kTo>) AddTerm(*sums.At(y), S(view_.x.values[x]), S(view_.z.values[z]));
    if constexpr (kSumsZ<kTo>) AddTerm(*sums.At(z), S(view_.x.values[x]), S(view_.y.values[y]));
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

  // Whether to look up each column of Y's row, rather than search it for each column of Z's.
  static bool PrefersLookups(EntryRange y, EntryRange z) {
    return y.size() <= kLookupsPerSearch * z.size();
  }

  // Calls visit(y_entry, z_entry) on each column that both rows store, in ascending order.
  template <typename Visit>
  void Search(EntryRange y, EntryRange z, Visit visit) const {
    TF_CSR_ASSERT(y.size() > 0);
    const int32_t *y_cols = view_.y.cols, *z_cols = view_.z.cols;
    for (int64_t in_z = z.begin; in_z < z.end; ++in_z) {
      // The search has no branch on the data, and starts from the whole row and not from the last
      // match. The processor can therefore run neighbouring searches at the same time.
      int64_t in_y = y.begin;
      for (int64_t size = y.size(); size > 1; size -= size / 2) {
        in_y += y_cols[in_y + size / 2] <= z_cols[in_z] ? size / 2 : 0;
      }
      if (y_cols[in_y] == z_cols[in_z]) visit(in_y, in_z);
    }
  }

  // Calls visit(x_entry, y_entries) on each entry of the row of X, with the row of Y that it
  // selects.
  template <typename Visit>
  [[gnu::always_inline]] void ForEachX(const TriangleRow& row, const TargetSums<S>& sums,
                                       Visit visit) const {
    const bool looks_ahead = prefetches_ && row.x.end + 2 * kAhead <= x_nnz_;
    for (int64_t x = row.x.begin; x < row.x.end; ++x) {
      if (looks_ahead) Prefetch(row, x, sums);
      visit(x, row.Y(view_.x.cols[x]));
    }
  }

  // A row of Y is reached through two dependent loads at random addresses, so its row pointer is
  // fetched twice as far ahead as its entries. Unless this function is inlined, GCC finds that it
  // has no effect and drops the call.
  [[gnu::always_inline]] void Prefetch(const TriangleRow& row, int64_t x,
                                       const TargetSums<S>& sums) const {
    __builtin_prefetch(row.y_row_pointers + view_.x.cols[x + 2 * kAhead]);
    const EntryRange y = row.Y(view_.x.cols[x + kAhead]);
    for (const int64_t entry : {y.begin, y.end}) {
      __builtin_prefetch(view_.y.cols + entry);
      if constexpr (kSumsY<kTarget>) __builtin_prefetch(sums.At(entry));
      if constexpr (kTarget != Target::kY) __builtin_prefetch(view_.y.values + entry);
    }
  }

  TriangleView<T> view_;
  S* x_sums_;  // Used only with kXAndY.
  int64_t x_nnz_;
  bool prefetches_;
  int32_t width_;           // The number of columns of Y and Z.
  int64_t max_span_;        // The most columns that the dense index may have.
  Scratch<S> dense_index_;  // All zero between rows, unless Z is the target.
  HashIndex hash_index_;
};

}  // namespace tf_csr_ops::cpu
