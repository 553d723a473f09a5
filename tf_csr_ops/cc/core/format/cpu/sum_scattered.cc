// Sums along the columns, or along batch axes. The entries are cut into strips, each strip adds its
// values to a table of its own, and the tables are then added up. The strips follow from the sizes
// alone, so the sums have the same bits for any number of threads.
#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "tf_csr_ops/cc/core/device/cpu/entries.h"
#include "tf_csr_ops/cc/core/format/dense.h"

namespace tf_csr_ops::cpu {
namespace {

// A strip has at least this many entries for each element of its table. With fewer, clearing and
// adding up the tables would take longer than filling them. With more, fewer threads would work.
constexpr int64_t kEntriesPerElement = 8;
// More strips would only repeat the work on the tables, since few machines have more cores.
constexpr int64_t kMaxStrips = 64;

// A table adds one value after the other, so it has double precision: a float stops growing after
// 2^24 ones.
template <typename T>
struct WideSum {
  void Add(T value) { sum += Sum<T>(value); }
  void Add(WideSum other) { sum += other.sum; }
  T Rounded() const { return T(static_cast<Sum<T>>(sum)); }

  double sum;
};

template <typename Real>
struct WideSum<Complex<Real>> {
  void Add(Complex<Real> value) { sum += {value.real, value.imag}; }
  void Add(WideSum other) { sum += other.sum; }
  Complex<Real> Rounded() const {
    return {static_cast<Real>(sum.real), static_cast<Real>(sum.imag)};
  }

  Complex<double> sum;
};

template <typename T>
void AddStrip(const Csr& m, const DenseLayout& layout, EntryRange strip, WideSum<T>* table) {
  // All entries of a group find their element from their column alone.
  const RowGroups groups = layout.sums_rows() ? RowGroups::Members(m) : RowGroups::Rows(m);
  const int64_t rows_per_group = layout.sums_rows() ? m.shape.rows() : 1;
  const int32_t col_mask = layout.col_stride() ? ~0 : 0;
  const CsrView<T> from(m);
  for (int64_t entry = strip.begin, group = groups.GroupOf(entry); entry < strip.end; ++group) {
    WideSum<T>* sums = table + layout.Offset(group * rows_per_group, 0);
    for (const int64_t end = std::min(groups[group].end, strip.end); entry < end; ++entry) {
      sums[from.cols[entry] & col_mask].Add(from.values[entry]);
    }
  }
}

template <typename T>
void SumScatteredAs(const Device& device, const Csr& m, const DenseLayout& layout, T* dense) {
  const int64_t size = layout.size();
  const int64_t least_entries = std::max(kEntriesPerElement * size, kMinTaskWork);
  const int64_t strips = std::clamp<int64_t>(m.nnz / least_entries, 1, kMaxStrips);
  const auto storage = Allocate<WideSum<T>>(device.allocator(), strips * size);
  WideSum<T>* tables = storage.get();
  device.Zero(tables, strips * size * sizeof(WideSum<T>));
  device.RunTasks(strips, [&](int64_t strip, int) {
    const EntryRange entries{PartStart(m.nnz, strip, strips), PartStart(m.nnz, strip + 1, strips)};
    AddStrip(m, layout, entries, tables + strip * size);
  });
  ForEachRange(
      device, size,
      [&](int64_t begin, int64_t end) {
        for (int64_t strip = 1; strip < strips; ++strip) {
          for (int64_t i = begin; i < end; ++i) tables[i].Add(tables[strip * size + i]);
        }
        for (int64_t i = begin; i < end; ++i) dense[i] = tables[i].Rounded();
      },
      /*work_each=*/strips);
}

}  // namespace

void SumScattered(const Device& device, const Csr& m, const DenseLayout& layout, void* dense) {
  VisitDType(m.dtype, [&](auto zero) {
    SumScatteredAs(device, m, layout, static_cast<decltype(zero)*>(dense));
  });
}

}  // namespace tf_csr_ops::cpu
