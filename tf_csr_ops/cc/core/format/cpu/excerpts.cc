// Copies excerpts, which are mostly short and lie anywhere in memory. A call of memcpy for each
// would take longer than the copy does, and would wait for memory once for each excerpt.
#include "tf_csr_ops/cc/core/format/excerpts.h"

#include <algorithm>

#include "tf_csr_ops/cc/core/device/cpu/entries.h"
#include "tf_csr_ops/cc/core/device/new_entries.h"

namespace tf_csr_ops::cpu {
namespace {

// A short excerpt is copied in blocks of this many entries, which the compiler turns into a few
// vector moves. What the last block writes too much is overwritten by the next excerpt.
constexpr int64_t kBlock = 8;
// From this length on, memcpy is as fast.
constexpr int64_t kLongExcerpt = 64;
// An excerpt is prefetched this many excerpts ahead. Fewer would not cover the wait for memory.
constexpr int64_t kLookAhead = 16;

// Fills the result's entries in `range`, which starts in `row`.
template <typename T>
void CopyRange(const CsrView<T> from, int64_t source_nnz, const Excerpts& excerpts, int64_t row,
               EntryRange range, const typename NewEntries<T>::Writer write) {
  const int64_t *starts = excerpts.starts.get(), *row_pointers = excerpts.row_pointers.get();
  const int64_t last_row = excerpts.rows - 1;
  for (int64_t entry = range.begin; entry < range.end; ++row) {
    const int64_t ahead = starts[std::min(row + kLookAhead, last_row)];
    Prefetch(from.cols + ahead);
    if (from.values) Prefetch(from.values + ahead);

    const int64_t end = std::min(row_pointers[row + 1], range.end);
    const int64_t shift = starts[row] - row_pointers[row];
    const bool has_room = end + kBlock <= range.end && end + shift + kBlock <= source_nnz;
    if (has_room && end - entry < kLongExcerpt) {
      do {
        write.Copy({entry, entry + kBlock}, from, entry + shift);
      } while ((entry += kBlock) < end);
    } else {
      write.Copy({entry, end}, from, entry + shift);
    }
    entry = end;
  }
}

template <typename T>
Csr CopyExcerptsAs(const Device& device, const Csr& source, const Excerpts& excerpts,
                   const Shape& shape, int64_t nnz) {
  const NewEntries<T> entries(device, nnz, source.values != nullptr);
  const Csr result = entries.AsMatrix(shape, source.dtype, excerpts.row_pointers);
  ForEachRange(device, nnz, [&](int64_t begin, int64_t end) {
    CopyRange(CsrView<T>(source), source.nnz, excerpts, RowGroups::Rows(result).GroupOf(begin),
              {begin, end}, entries.writer());
  });
  return result;
}

}  // namespace

Csr CopyExcerpts(const Device& device, const Csr& source, const Excerpts& excerpts,
                 const Shape& shape, int64_t nnz) {
  return VisitDType(source.dtype, [&](auto zero) {
    return CopyExcerptsAs<decltype(zero)>(device, source, excerpts, shape, nnz);
  });
}

}  // namespace tf_csr_ops::cpu
