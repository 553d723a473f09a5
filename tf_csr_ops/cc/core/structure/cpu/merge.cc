// The sum of two matrices on the CPU, in one pass. Threads take chunks of rows and merge each into
// room for the entries of both operands. Where entries coincided, the gaps are closed afterwards.
#include <cstdint>
#include <vector>

#include "tf_csr_ops/cc/core/device/cpu/entries.h"
#include "tf_csr_ops/cc/core/device/new_entries.h"
#include "tf_csr_ops/cc/core/structure/add.h"

namespace tf_csr_ops::cpu {
namespace {

// Writes the merged rows [begin, end) from `place` on, and where each of them ends.
//
// On a Zen 5 core, a loop without branches saved a third of the time on random patterns. But it
// took 1.6 times as long on meshes, where the processor learns which operand comes next.
template <typename T>
void MergeRows(const CsrView<T> a, const CsrView<T> b, int32_t begin, int32_t end,
               const typename NewEntries<T>::Writer write, int64_t place, int64_t* row_ends) {
  int64_t i = a.row_pointers[begin], j = b.row_pointers[begin];
  for (int32_t row = begin; row < end; ++row) {
    const int64_t a_end = a.row_pointers[row + 1], b_end = b.row_pointers[row + 1];
    while (i < a_end && j < b_end) {
      const int32_t a_col = a.cols[i], b_col = b.cols[j];
      if (a_col < b_col) {
        write(place++, a_col, [&] { return a.values[i]; });
        ++i;
      } else if (b_col < a_col) {
        write(place++, b_col, [&] { return b.values[j]; });
        ++j;
      } else {
        write(place++, a_col, [&] { return Plus(a.values[i], b.values[j]); });
        ++i, ++j;
      }
    }
    for (; i < a_end; ++i) write(place++, a.cols[i], [&] { return a.values[i]; });
    for (; j < b_end; ++j) write(place++, b.cols[j], [&] { return b.values[j]; });
    row_ends[row] = place;
  }
}

template <typename T>
Csr MergeAs(const Device& device, const CanonicalCsr& a, const CanonicalCsr& b) {
  const int32_t rows = a.shape.tall_rows();
  const Csr& larger = a.nnz > b.nnz ? a : b;
  const std::vector<int32_t> starts =
      CutRows(larger.row_pointers.get(), rows, larger.nnz, device.TaskCount(a.nnz + b.nnz + rows));
  const int64_t chunks = starts.size() - 1;
  const auto room_start = [&](int64_t chunk) {
    return a.row_pointers[starts[chunk]] + b.row_pointers[starts[chunk]];
  };

  const auto row_pointers = Allocate<int64_t>(device.allocator(), rows + int64_t{1});
  row_pointers[0] = 0;
  const NewEntries<T> room(device, a.nnz + b.nnz, a.values != nullptr);
  device.RunTasks(chunks, [&](int64_t chunk, int) {
    MergeRows(CsrView<T>(a), CsrView<T>(b), starts[chunk], starts[chunk + 1], room.writer(),
              room_start(chunk), row_pointers.get() + 1);
  });

  std::vector<int64_t> firsts{0};  // Each chunk's first entry in the result, and then their number.
  for (int64_t chunk = 0; chunk < chunks; ++chunk) {
    const bool has_rows = starts[chunk] < starts[chunk + 1];
    firsts.push_back(firsts.back() +
                     (has_rows ? row_pointers[starts[chunk + 1]] - room_start(chunk) : 0));
  }
  const Csr with_gaps = room.AsMatrix(a.shape, a.dtype, row_pointers);
  if (firsts.back() == with_gaps.nnz) return with_gaps;

  const NewEntries<T> packed(device, firsts.back(), a.values != nullptr);
  device.RunTasks(chunks, [&](int64_t chunk, int) {
    packed.writer().Copy({firsts[chunk], firsts[chunk + 1]}, CsrView<T>(with_gaps),
                         room_start(chunk));
    const int64_t gap = room_start(chunk) - firsts[chunk];
    for (int32_t row = starts[chunk]; row < starts[chunk + 1]; ++row) row_pointers[row + 1] -= gap;
  });
  return packed.AsMatrix(a.shape, a.dtype, row_pointers);
}

}  // namespace

Csr Merge(const Device& device, const CanonicalCsr& a, const CanonicalCsr& b) {
  return VisitDType(a.dtype, [&](auto zero) { return MergeAs<decltype(zero)>(device, a, b); });
}

}  // namespace tf_csr_ops::cpu
