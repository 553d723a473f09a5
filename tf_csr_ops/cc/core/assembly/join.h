// Join. One launch copies all the parts, however many they are, into a *pile* in which each lies
// below the one before. That is the result if it has the same order of rows, as along the first
// axis. Otherwise a second copy interleaves the rows.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "tf_csr_ops/cc/core/assembly/assembly.h"
#include "tf_csr_ops/cc/core/device/new_entries.h"
#include "tf_csr_ops/cc/core/device/tabulate.h"
#include "tf_csr_ops/cc/core/format/some_rows.h"

namespace tf_csr_ops {

// The parts, and where each goes in the pile.
struct PileLayout {
  struct Part {
    const int64_t* row_pointers;
    const int32_t* cols;
    const void* values;
    uint32_t width, first_col;
  };

  PileLayout(const std::vector<UncheckedCsr>& matrices, bool adds_columns) {
    uint32_t first_col = 0;
    for (const UncheckedCsr& m : matrices) {
      const uint32_t width = m.shape.cols();
      parts.push_back(
          {std::get<const int64_t*>(m.row_pointers), m.cols, m.values, width, first_col});
      first_rows.push_back(first_rows.back() + m.shape.tall_rows());
      first_entries.push_back(first_entries.back() + m.nnz);
      first_col += adds_columns ? width : 0;
    }
  }

  std::vector<Part> parts;
  std::vector<int64_t> first_rows{0}, first_entries{0};  // Both end with the total.
};

// A pattern without columns that has a row for each part, for ForEachPiece to walk over.
template <typename Device>
Csr RowPerPart(const Device& device, const std::vector<int64_t>& firsts) {
  const Shape shape({static_cast<int64_t>(firsts.size()) - 1, 0});
  return Csr::AssumeValid(shape, DType::kFloat32, firsts.back(), OnDevice(device, firsts), nullptr,
                          nullptr);
}

// The parts are not validated one by one, which would take a GPU a wait for each. Instead, whatever
// is damaged in a part is made to look damaged in the pile, which is then validated once.
template <typename T, typename Device>
Csr PileUp(const Device& device, const PileLayout& layout, const Joint& joint, DType dtype) {
  const Shape shape({layout.first_rows.back(), joint.shape.cols()});
  const auto part_storage = OnDevice(device, layout.parts);
  const Csr by_row = RowPerPart(device, layout.first_rows);
  const Csr by_entry = RowPerPart(device, layout.first_entries);
  const PileLayout::Part* parts = part_storage.get();
  const int64_t *first_rows = by_row.row_pointers.get(),
                *first_entries = by_entry.row_pointers.get();

  const auto row_pointers = Allocate<int64_t>(device.allocator(), shape.tall_rows() + int64_t{1});
  int64_t* row_ends = row_pointers.get() + 1;
  device.Zero(row_pointers.get(), sizeof(int64_t));
  ForEachPiece(device, by_row, [=] TF_CSR_DEVICE(int32_t i, EntryRange rows) {
    const int64_t* from = parts[i].row_pointers;
    const int64_t first_row = first_rows[i], height = first_rows[i + 1] - first_row;
    const uint64_t shift = first_entries[i];  // Unsigned, since a damaged pointer could overflow.
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      row_ends[row] = from[row - first_row + 1] + shift;
    }
    const int64_t nnz = first_entries[i + 1] - first_entries[i];
    if (from[0] != 0 || from[height] != nnz) row_ends[rows.begin] = -1;
  });

  const NewEntries<T> entries(device, by_entry.nnz);
  const auto to = entries.writer();
  const bool adds_columns = joint.adds_columns;
  ForEachPiece(device, by_entry, [=] TF_CSR_DEVICE(int32_t i, EntryRange piece) {
    const PileLayout::Part part = parts[i];
    const int64_t first = piece.begin - first_entries[i];
    CopyElements(to.values + piece.begin, static_cast<const T*>(part.values) + first, piece.size());
    if (!adds_columns) return CopyElements(to.cols + piece.begin, part.cols + first, piece.size());
    for (int64_t k = 0; k < piece.size(); ++k) {
      const uint32_t col = part.cols[first + k];
      to.cols[piece.begin + k] = col < part.width ? col + part.first_col : ~0u;
    }
  });
  return entries.AsMatrix(shape, dtype, row_pointers);
}

template <typename Device>
CanonicalCsr CheckedPile(const Device& device, const std::vector<UncheckedCsr>& parts,
                         const PileLayout& layout, const Joint& joint) {
  for (const UncheckedCsr& part : parts) CheckHostFields(part);
  const Csr pile = VisitDType(parts[0].dtype, [&](auto zero) {
    return PileUp<decltype(zero)>(device, layout, joint, parts[0].dtype);
  });
  if (const std::optional<CanonicalCsr> canonical = IfCanonical(device, pile)) return *canonical;
  for (size_t i = 0; i < parts.size(); ++i) {
    const std::string name = Concat("member ", i);
    UncheckedCsr named = parts[i];
    named.name = name;
    RequireCanonical(Validate(device, {named})[0]);
  }
  Fail(ErrorCode::kInternal, "a member changed while it was being checked");
}

// Cuts each part into `turns` equal blocks of rows, and lets the parts take turns with them.
template <typename Device>
Csr Interleave(const Device& device, const Csr& pile, const PileLayout& layout, uint32_t turns) {
  const Csr by_row = RowPerPart(device, layout.first_rows);
  const int64_t *first_rows = by_row.row_pointers.get(), *pile_pointers = pile.row_pointers.get();
  const int64_t rows_per_turn = by_row.nnz / turns;
  const Excerpts excerpts = AllocateExcerpts(device, by_row.nnz);
  int64_t *starts = excerpts.starts.get(), *sizes = excerpts.row_pointers.get() + 1;
  ForEachPiece(device, by_row, [=] TF_CSR_DEVICE(int32_t i, EntryRange rows) {
    const uint32_t block = (first_rows[i + 1] - first_rows[i]) / turns;
    const uint32_t in_part = rows.begin - first_rows[i];
    int64_t block_start = in_part / block * rows_per_turn + first_rows[i] / turns;
    for (int64_t row = rows.begin, in_block = in_part % block; row < rows.end; ++row) {
      starts[block_start + in_block] = pile_pointers[row];
      sizes[block_start + in_block] = pile_pointers[row + 1] - pile_pointers[row];
      if (++in_block == block) {
        in_block = 0;
        block_start += rows_per_turn;
      }
    }
  });
  PrefixSum(device, sizes, by_row.nnz);
  return CopyExcerpts(device, pile, excerpts, pile.shape, pile.nnz);
}

template <typename Device>
CanonicalCsr Join(const Device& device, const std::vector<UncheckedCsr>& parts,
                  const Joint& joint) {
  const PileLayout layout(parts, joint.adds_columns);
  Csr joined = CheckedPile(device, parts, layout, joint);

  // Side by side, the parts take turns row by row, and the rows of one turn then become one row.
  const bool is_side_by_side = joint.adds_columns && joint.row_axis == Joint::kNone;
  const Dims& dims = joint.shape.dims();
  const int outer_axes = is_side_by_side ? dims.size() - 1 : std::max(joint.row_axis, 0);
  const int64_t turns = CheckedSize({dims.begin(), dims.begin() + outer_axes});
  if (turns > 1) joined = Interleave(device, joined, layout, turns);
  if (is_side_by_side) {
    const int64_t *pointers = joined.row_pointers.get(), part_count = parts.size();
    joined.row_pointers = Tabulate<int64_t>(
        device, turns + 1, [=] TF_CSR_DEVICE(int64_t row) { return pointers[row * part_count]; });
  }
  joined.shape = joint.shape;
  return AssumeCanonical(device, joined);
}

}  // namespace tf_csr_ops
