// Find and TakeDiagonal: a binary search in the row of each position.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tf_csr_ops/cc/core/format/index_list.h"
#include "tf_csr_ops/cc/core/format/some_rows.h"
#include "tf_csr_ops/cc/core/indexing/indexing.h"

namespace tf_csr_ops {

// Reads positions whose indices have been checked.
class PositionReader {
 public:
  PositionReader(IndicesByAxis positions, const Shape& shape)
      : positions_(positions), rank_(shape.rank()) {
    std::copy(shape.dims().begin(), shape.dims().end(), sizes_);
  }

  TF_CSR_HOST_DEVICE int32_t TallRow(int64_t i) const {
    int64_t row = Along(0, i);
    for (int axis = 1; axis < rank_ - 1; ++axis) row = row * sizes_[axis] + Along(axis, i);
    return row;
  }

  TF_CSR_HOST_DEVICE int32_t Col(int64_t i) const { return Along(rank_ - 1, i); }

 private:
  TF_CSR_HOST_DEVICE int64_t Along(int axis, int64_t i) const {
    return FromFront(positions_.Along(axis)[i], sizes_[axis]);
  }

  IndicesByAxis positions_;
  int rank_;
  int64_t sizes_[kMaxRank] = {};
};

// Rejects a matrix unless the rows that hold the positions are canonical. It checks a copy of just
// those rows if that is far less work than to validate all of them.
template <typename Device>
void CheckRowsToSearch(const Device& device, const UncheckedCsr& m, IndicesByAxis given) {
  // Copying and checking takes about this many times as long as checking in place.
  constexpr int64_t kCostOfCopy = 8;
  if (given.count < m.shape.tall_rows() / kCostOfCopy) {
    const PositionReader positions(given, m.shape);
    const UncheckedRows rows(m);
    const Excerpts excerpts = ListExcerpts(
        device, given.count, [=] TF_CSR_DEVICE(int64_t i) { return rows[positions.TallRow(i)]; });
    CheckExcerpts(device, m, excerpts);
    if (const int64_t nnz = EntryCount(device, excerpts); nnz <= m.nnz / kCostOfCopy) {
      const Csr pattern = AsCsr(m, nullptr).WithValues(nullptr);
      const Shape shape({given.count, m.shape.cols()});
      RequireCanonicalPart(device, m, CopyExcerpts(device, pattern, excerpts, shape, nnz));
      return;
    }
  }
  RequireCanonical(Validate(device, {m})[0]);
}

template <typename T, typename Device>
void FindAs(const Device& device, const Csr& m, IndicesByAxis given, int64_t* places, T* values) {
  const PositionReader positions(given, m.shape);
  const CsrView<T> from(m);
  // A search waits for memory twice: for its row's pointers, and then for the columns. So both are
  // prefetched, each this many searches before they are needed.
  constexpr int64_t kLookAhead = 12;
  ForEachRange(device, given.count, [=] TF_CSR_DEVICE(int64_t begin, int64_t end) {
    int64_t* tall_rows = places;  // Each search overwrites its own.
    for (int64_t i = begin; i < end; ++i) tall_rows[i] = positions.TallRow(i);
    for (int64_t i = begin; i < end; ++i) {
      if (i + 2 * kLookAhead < end) {
        Prefetch(from.row_pointers + tall_rows[i + 2 * kLookAhead]);
        const EntryRange ahead = from.Row(tall_rows[i + kLookAhead]);
        Prefetch(from.cols + ahead.begin);
        Prefetch(from.cols + ahead.end);
      }
      const auto place = from.Find(tall_rows[i], positions.Col(i));
      places[i] = place.entry | -int64_t{!place.stored};  // -1, without a branch.
    }
  });
  if (m.nnz == 0) return device.Zero(values, given.count * sizeof(T));
  ForEach(device, given.count, [=] TF_CSR_DEVICE(int64_t i) {
    const bool is_stored = places[i] >= 0;
    const T choices[] = {T{}, from.values[places[i] * is_stored]};  // Again no branch.
    values[i] = choices[is_stored];
  });
}

template <typename Device>
void Find(const Device& device, const UncheckedCsr& m, IndicesByAxis positions, int64_t* places,
          void* values) {
  for (int axis = 0; axis < m.shape.rank(); ++axis) {
    CheckIndexList(device, positions.Along(axis), positions.count, axis, m.shape);
  }
  CheckRowsToSearch(device, m, positions);
  VisitDType(m.dtype, [&](auto zero) {
    FindAs(device, AsCsr(m, nullptr), positions, places, static_cast<decltype(zero)*>(values));
  });
}

template <typename T, typename Device>
void TakeDiagonalAs(const Device& device, const CanonicalCsr& m, int64_t offset, T* values) {
  const CsrView<T> from(m);
  const int64_t length = DiagonalLength(m.shape, offset), rows = m.shape.rows();
  if (length == 0) return;
  const int64_t first_row = std::max<int64_t>(-offset, 0), first_col = first_row + offset;
  ForEachRange(device, m.shape.members() * length, [=] TF_CSR_DEVICE(int64_t i, int64_t end) {
    for (int64_t member = i / length; i < end; ++member) {
      for (const int64_t stop = Least(end, (member + 1) * length); i < stop; ++i) {
        const int64_t along = i - member * length;
        const auto place = from.Find(member * rows + first_row + along, first_col + along);
        values[i] = place.stored ? from.values[place.entry] : T{};
      }
    }
  });
}

template <typename Device>
void TakeDiagonal(const Device& device, const CanonicalCsr& m, int64_t offset, void* values) {
  VisitDType(m.dtype, [&](auto zero) {
    TakeDiagonalAs(device, m, offset, static_cast<decltype(zero)*>(values));
  });
}

}  // namespace tf_csr_ops
