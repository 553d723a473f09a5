// A counting sort by column. Each member is cut into strips of rows, and each strip counts into and
// scatters from a table of its own, so there are no atomics and the order is stable.
#include <algorithm>

#include "tf_csr_ops/cc/core/device/cpu/device.h"
#include "tf_csr_ops/cc/core/format/format.h"

namespace tf_csr_ops::cpu {
namespace {

class Strips {
 public:
  Strips(const Device& device, const Csr& m) : device_(device), m_(m), width_(m.shape.cols()) {
    const int64_t members = std::max(m.shape.members(), 1);
    const int64_t wanted = std::min<int64_t>(device.threads(), device.TaskCount(m.nnz));
    // More strips give more threads work, but each needs a count for every column. Their number is
    // limited so that all the counts together do not outnumber the entries.
    const int64_t affordable = m.nnz / std::max<int64_t>(members * width_, 1);
    per_member_ = std::max<int64_t>(std::min(CeilDiv(wanted, members), affordable), 1);
    tables_ = Allocate<int32_t>(device.allocator(), m.shape.members() * per_member_ * width_);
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

  // Turns the strips' counts of one column into their offsets within it, and returns the total.
  int32_t ScanColumn(int32_t member, int32_t col) const {
    int32_t total = 0;
    for (int64_t strip = 0; strip < per_member_; ++strip) {
      int32_t& count = tables_[(member * per_member_ + strip) * width_ + col];
      total += std::exchange(count, total);
    }
    return total;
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
  Array<int32_t> tables_;
};

template <typename T>
Csr TransposeAs(const Device& device, const Csr& m, bool conjugate) {
  const Shape shape = m.shape.Transposed();
  const int32_t height = m.shape.rows(), width = m.shape.cols();
  const int32_t* from_cols = m.cols.get();
  const T* from_values = m.values_as<T>();

  const Strips strips(device, m);
  strips.ForEachStrip([&](int64_t member, int32_t begin_row, int32_t end_row, int32_t* counts) {
    const int64_t* from = m.row_pointers.get() + member * height;
    std::fill_n(counts, width, 0);
    for (int64_t entry = from[begin_row]; entry < from[end_row]; ++entry) {
      ++counts[from_cols[entry]];
    }
  });

  const auto row_pointers = Allocate<int64_t>(device.allocator(), shape.tall_rows() + int64_t{1});
  row_pointers[0] = 0;
  ForEach(device, shape.tall_rows(), [&](int32_t row) {
    row_pointers[row + 1] = strips.ScanColumn(row / width, row % width);
  });
  PrefixSum(device, row_pointers.get() + 1, shape.tall_rows());

  const auto cols = Allocate<int32_t>(device.allocator(), m.nnz);
  const auto values = Allocate<T>(device.allocator(), from_values ? m.nnz : 0);
  PreferHugePages(cols.get(), m.nnz * sizeof(int32_t));
  if (values) PreferHugePages(values.get(), m.nnz * sizeof(T));
  strips.ForEachStrip([&](int64_t member, int32_t begin_row, int32_t end_row, int32_t* offsets) {
    const int64_t* from = m.row_pointers.get() + member * height;
    const int64_t* to = row_pointers.get() + member * width;
    for (int32_t row = begin_row; row < end_row; ++row) {
      for (int64_t entry = from[row]; entry < from[row + 1]; ++entry) {
        const int32_t col = from_cols[entry];
        const int64_t place = to[col] + offsets[col]++;
        cols[place] = row;
        if (!from_values) continue;
        values[place] = conjugate ? Conjugate(from_values[entry]) : from_values[entry];
      }
    }
  });
  return Csr::AssumeValid(shape, m.dtype, m.nnz, row_pointers, cols, values);
}

}  // namespace

Csr Transpose(const Device& device, const Csr& m, bool conjugate) {
  return VisitDType(m.dtype,
                    [&](auto zero) { return TransposeAs<decltype(zero)>(device, m, conjugate); });
}

}  // namespace tf_csr_ops::cpu
