// A counting sort by column. Each member is cut into strips of rows, and each strip counts into and
// scatters from a table of its own, so there are no atomics and the order is stable.
#include <algorithm>
#include <utility>

#include "tf_csr_ops/cc/core/device/cpu/device.h"
#include "tf_csr_ops/cc/core/device/cpu/entry_rows.h"
#include "tf_csr_ops/cc/core/device/new_entries.h"
#include "tf_csr_ops/cc/core/format/format.h"

namespace tf_csr_ops::cpu {
namespace {

// `Place` is an integer type that can count all entries.
template <typename Place>
class Strips {
 public:
  Strips(const Device& device, const Csr& m) : device_(device), m_(m), width_(m.shape.cols()) {
    const int64_t members = std::max(m.shape.members(), 1);
    const int64_t wanted = std::min<int64_t>(device.threads(), device.TaskCount(m.nnz));
    // More strips give more threads work, but each needs a count for every column. Their number is
    // limited so that all the counts together do not outnumber the entries.
    const int64_t affordable = m.nnz / std::max<int64_t>(members * width_, 1);
    per_member_ = std::max<int64_t>(std::min(CeilDiv(wanted, members), affordable), 1);
    tables_ = Allocate<Place>(device.allocator(), m.shape.members() * per_member_ * width_);
  }

  // Calls visit(member, begin_row, end_row, table) on each strip, in parallel.
  template <typename Visit>
  void ForEachStrip(Visit visit) const {
    const int64_t count = m_.shape.members() * per_member_;
    const int64_t parts = std::min(count, device_.TaskCount(m_.nnz + count * width_));
    device_.RunTasks(parts, [&](int64_t part, int) {
      for (int64_t s = PartStart(count, part, parts); s < PartStart(count, part + 1, parts); ++s) {
        const int64_t member = s / per_member_, strip = s % per_member_;
        visit(member, FirstRow(member, strip), FirstRow(member, strip + 1),
              tables_.get() + s * width_);
      }
    });
  }

  // Calls visit(element of a table, tall row of the transpose) for each column of each strip. Those
  // of one column come in the order of the strips.
  template <typename Visit>
  void ForEachCount(Visit visit) const {
    const auto visit_run = [&](int64_t member, int32_t begin, int32_t end) {
      for (int64_t strip = 0; strip < per_member_; ++strip) {
        Place* table = tables_.get() + (member * per_member_ + strip) * width_;
        const int64_t first_row = member * width_;
        for (int32_t col = begin; col < end; ++col) visit(table[col], first_row + col);
      }
    };
    ForEachRange(
        device_, m_.shape.members() * width_,
        [&](int64_t begin, int64_t end) { ForEachMemberRun(begin, end, width_, visit_run); },
        /*work_each=*/per_member_);
  }

 private:
  // Strips have equal numbers of entries, as far as whole rows allow.
  int32_t FirstRow(int64_t member, int64_t strip) const {
    const int32_t rows = m_.shape.rows();
    const int64_t* pointers = m_.row_pointers.get() + member * rows;
    const int64_t entry = pointers[0] + PartStart(pointers[rows] - pointers[0], strip, per_member_);
    return std::lower_bound(pointers, pointers + rows, entry) - pointers;
  }

  const Device& device_;
  const Csr& m_;
  int64_t width_, per_member_;
  Array<Place> tables_;
};

// Moves each entry of some rows of one member to the next free place of its column.
template <typename T, typename Place>
void Scatter(const CsrView<T> from, int64_t nnz, int32_t first_of_member, int32_t begin_row,
             int32_t end_row, Place* next_places, bool conjugate,
             const typename NewEntries<T>::Writer write) {
  // The writes go all over the result, so their places are prefetched this many entries ahead.
  constexpr int64_t kLookAhead = 16;
  // A smaller result stays in the cache. On a Zen 5 core, prefetching made transposes of up to
  // 370,000 entries 10% to 40% slower, and one of 800,000 random entries 25% faster.
  constexpr int64_t kLeastEntriesToPrefetch = 1 << 18;
  const int64_t* pointers = from.row_pointers + first_of_member;
  const int64_t end = pointers[end_row];
  const bool prefetches = nnz >= kLeastEntriesToPrefetch;
  EntryRows entry_rows(pointers, begin_row, end_row);
  for (int64_t begin = pointers[begin_row]; begin < end; begin += EntryRows::kWindow) {
    const EntryRange window{begin, std::min(begin + EntryRows::kWindow, end)};
    const int32_t* rows = entry_rows.Of(window);
    for (int64_t entry = begin; entry < window.end; ++entry) {
      if (prefetches) {
        const Place ahead = next_places[from.cols[std::min(entry + kLookAhead, end - 1)]];
        Prefetch(write.cols + ahead);
        if (write.values) Prefetch(write.values + ahead);
      }
      write(next_places[from.cols[entry]]++, rows[entry - begin],
            [&] { return conjugate ? Conjugate(from.values[entry]) : from.values[entry]; });
    }
  }
}

template <typename T, typename Place>
Csr TransposeAs(const Device& device, const Csr& m, bool conjugate) {
  const Shape shape = m.shape.Transposed();
  const int32_t height = m.shape.rows(), width = m.shape.cols();
  const CsrView<T> from(m);

  const Strips<Place> strips(device, m);
  strips.ForEachStrip([&](int64_t member, int32_t begin_row, int32_t end_row, Place* counts) {
    const int64_t* pointers = from.row_pointers + member * height;
    std::fill_n(counts, width, 0);
    for (int64_t entry = pointers[begin_row], end = pointers[end_row]; entry < end; ++entry) {
      ++counts[from.cols[entry]];
    }
  });

  // Each count becomes the place of its first entry: within its column, and then within the result.
  const int64_t pointer_count = shape.tall_rows() + int64_t{1};
  const auto row_pointers = Allocate<int64_t>(device.allocator(), pointer_count);
  int64_t* pointers = row_pointers.get();
  device.Zero(pointers, pointer_count * sizeof(int64_t));
  strips.ForEachCount([=](Place& count, int64_t row) {
    const Place size = std::exchange(count, pointers[row + 1]);
    pointers[row + 1] += size;
  });
  PrefixSum(device, pointers, pointer_count);
  strips.ForEachCount([=](Place& place, int64_t row) { place += pointers[row]; });

  const NewEntries<T> entries(device, m.nnz, from.values != nullptr);
  const auto write = entries.writer();
  PreferHugePages(write.cols, m.nnz * sizeof(int32_t));
  if (write.values) PreferHugePages(write.values, m.nnz * sizeof(T));
  strips.ForEachStrip([&](int64_t member, int32_t begin_row, int32_t end_row, Place* places) {
    Scatter(from, m.nnz, member * height, begin_row, end_row, places, conjugate, write);
  });
  return entries.AsMatrix(shape, m.dtype, row_pointers);
}

}  // namespace

Csr Transpose(const Device& device, const Csr& m, bool conjugate) {
  return VisitDType(m.dtype, [&](auto zero) {
    using T = decltype(zero);
    // The tables are read in a random order, so it pays to keep them small.
    return m.nnz <= kMaxDimension ? TransposeAs<T, int32_t>(device, m, conjugate)
                                  : TransposeAs<T, int64_t>(device, m, conjugate);
  });
}

}  // namespace tf_csr_ops::cpu
