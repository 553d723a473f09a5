// FromDiagonals. The diagonals that cross a row are consecutive among the offsets, and in the order
// of their columns, so nothing has to be sorted.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "tf_csr_ops/cc/core/assembly/assembly.h"
#include "tf_csr_ops/cc/core/device/new_entries.h"
#include "tf_csr_ops/cc/core/format/excerpts.h"

namespace tf_csr_ops {

struct Diagonal {
  int64_t offset;
  int64_t origin;  // The place among a member's values that the diagonal would have in row 0.
};

inline std::vector<Diagonal> ListDiagonals(const Shape& shape, const Dims& offsets) {
  std::vector<Diagonal> diagonals;
  int64_t first_value = 0;
  for (const int64_t offset : offsets) {
    diagonals.push_back({offset, first_value - std::max<int64_t>(-offset, 0)});
    first_value += DiagonalLength(shape, offset);
  }
  return diagonals;
}

// The first of `count` diagonals whose offset is at least this, or `count`. Most rows of a banded
// matrix meet all diagonals, and need no search.
TF_CSR_HOST_DEVICE inline int64_t FirstDiagonalFrom(const Diagonal* diagonals, int64_t count,
                                                    int64_t offset) {
  if (count == 0 || diagonals[0].offset >= offset) return 0;
  if (diagonals[count - 1].offset < offset) return count;
  return PartitionPoint(int64_t{0}, count, [=](int64_t d) { return diagonals[d].offset < offset; });
}

template <typename T, typename Device>
Csr FromDiagonalsAs(const Device& device, const Shape& shape, DType dtype, const Dims& offsets,
                    const T* values) {
  const std::vector<Diagonal> listed = ListDiagonals(shape, offsets);
  const auto storage = OnDevice(device, listed);
  const Diagonal* diagonals = storage.get();
  const int64_t count = listed.size(), per_member = DiagonalEntries(shape, offsets);
  const int32_t rows = shape.rows(), cols = shape.cols();
  const NewEntries<T> entries(device, per_member * shape.members());

  // Here a row's excerpt is one of diagonals.
  const Excerpts excerpts =
      ListExcerpts(device, shape.tall_rows(), [=] TF_CSR_DEVICE(int32_t tall_row) {
        const int64_t row = tall_row < rows ? tall_row : tall_row % rows;
        return EntryRange{FirstDiagonalFrom(diagonals, count, -row),
                          FirstDiagonalFrom(diagonals, count, cols - row)};
      });
  const int64_t *first_diagonals = excerpts.starts.get(),
                *row_pointers = excerpts.row_pointers.get();
  const Csr result = entries.AsMatrix(shape, dtype, excerpts.row_pointers);
  const auto to = entries.writer();
  ForEachPiece(device, result, [=] TF_CSR_DEVICE(int32_t tall_row, EntryRange piece) {
    const int64_t member = tall_row < rows ? 0 : tall_row / rows, row = tall_row - member * rows;
    const Diagonal* diagonal =
        diagonals + first_diagonals[tall_row] + (piece.begin - row_pointers[tall_row]);
    const int64_t shift = member * per_member + row;
    for (int64_t entry = piece.begin; entry < piece.end; ++entry, ++diagonal) {
      to.cols[entry] = row + diagonal->offset;
      to.values[entry] = values[shift + diagonal->origin];
    }
  });
  return result;
}

template <typename Device>
CanonicalCsr FromDiagonals(const Device& device, const Shape& shape, DType dtype,
                           const Dims& offsets, const void* values) {
  return VisitDType(dtype, [&](auto zero) {
    const auto* typed = static_cast<const decltype(zero)*>(values);
    return AssumeCanonical(device, FromDiagonalsAs(device, shape, dtype, offsets, typed));
  });
}

}  // namespace tf_csr_ops
