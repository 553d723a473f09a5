// Dividing the entries of a matrix evenly between threads.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "tf_csr_ops/cc/core/base/csr.h"
#include "tf_csr_ops/cc/core/device/cpu/device.h"

namespace tf_csr_ops::cpu {

// Cuts the tall rows into `parts` runs of about equal work, where a row counts as much as an entry.
// Returns the first row of each run, and then `rows`. The result ascends even if the row pointers
// are malformed.
inline std::vector<int32_t> CutRows(const int64_t* row_pointers, int32_t rows, int64_t nnz,
                                    int64_t parts) {
  std::vector<int32_t> starts{0};
  for (int64_t part = 1; part < parts; ++part) {
    const int64_t target = PartStart(nnz + rows, part, parts);
    starts.push_back(PartitionPoint(starts.back(), rows,
                                    [&](int32_t row) { return row_pointers[row] < target - row; }));
  }
  starts.push_back(rows);
  return starts;
}

// Calls visit(tall_row, piece) on the part of each row that falls to one thread, unless that is
// empty. Threads get equal shares, however long the rows are.
template <typename Visit>
void ForEachPiece(const Device& device, const Csr& m, Visit visit, int64_t work_each = 1) {
  const int64_t* row_ends = m.row_pointers.get() + 1;
  const auto visit_range = [&](int64_t entry, int64_t end) {
    const Visit local = visit;  // As in ForEach.
    for (int64_t row = RowGroups::Rows(m).GroupOf(entry); entry < end; ++row) {
      const EntryRange piece{entry, std::min(row_ends[row], end)};
      if (piece.size() > 0) local(static_cast<int32_t>(row), piece);
      entry = piece.end;
    }
  };
  ForEachRange(device, m.nnz, visit_range, work_each);
}

// Calls visit(tall_row, entry) on each entry.
template <typename Visit>
void ForEachEntry(const Device& device, const Csr& m, Visit visit, int64_t work_each = 1) {
  const auto visit_piece = [visit](int32_t tall_row, EntryRange piece) {
    for (int64_t entry = piece.begin; entry < piece.end; ++entry) visit(tall_row, entry);
  };
  ForEachPiece(device, m, visit_piece, work_each);
}

static_assert(OffersDeviceInterface<Device>());

}  // namespace tf_csr_ops::cpu
