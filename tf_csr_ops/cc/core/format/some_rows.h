// Reading a few rows of a matrix that has not been validated.
//
// Validation takes time in proportion to the whole matrix, which may be far more than a mini-batch
// of its rows is worth. So such an op checks only what it reads. If that is damaged, it validates
// the whole matrix after all, for the message.
#pragma once

#include <cstdint>
#include <optional>
#include <variant>

#include "tf_csr_ops/cc/core/format/excerpts.h"
#include "tf_csr_ops/cc/core/format/format.h"
#include "tf_csr_ops/cc/core/format/validate.h"

namespace tf_csr_ops {

// The row pointers of an UncheckedCsr, which must be running ones.
class UncheckedRows {
 public:
  explicit UncheckedRows(const UncheckedCsr& m)
      : row_pointers_(std::get<const int64_t*>(m.row_pointers)),
        rows_(m.shape.tall_rows()),
        nnz_(m.nnz) {
    CheckHostFields(m);
  }

  // The entries of the tall rows [first, end) if the pointers at both ends are sound. Otherwise it
  // is an empty range with a negative start.
  TF_CSR_HOST_DEVICE EntryRange Entries(int64_t first, int64_t end) const {
    const EntryRange range{row_pointers_[first], row_pointers_[end]};
    const bool is_inside = 0 <= range.begin && range.begin <= range.end && range.end <= nnz_;
    const bool fits_ends = (first > 0 || range.begin == 0) && (end < rows_ || range.end == nnz_);
    return is_inside && fits_ends ? range : EntryRange{-1, -1};
  }

  TF_CSR_HOST_DEVICE EntryRange operator[](int64_t row) const { return Entries(row, row + 1); }
  TF_CSR_HOST_DEVICE const int64_t* row_pointers() const { return row_pointers_; }

 private:
  const int64_t* row_pointers_;
  int64_t rows_, nnz_;
};

// Names the first fault of a matrix that is known not to be canonical.
template <typename Device>
[[noreturn]] void RejectDamaged(const Device& device, const UncheckedCsr& m) {
  RequireCanonical(Validate(device, {m})[0]);
  Fail(ErrorCode::kInternal, m.name, " changed while it was being checked");
}

// Rejects `m` if any of the excerpts, which came from its UncheckedRows, is not sound.
template <typename Device>
void CheckExcerpts(const Device& device, const UncheckedCsr& m, const Excerpts& excerpts) {
  const int64_t* starts = excerpts.starts.get();
  const auto is_unsound = [=] TF_CSR_DEVICE(int64_t row) { return starts[row] < 0; };
  if (FindFirst(device, excerpts.rows, is_unsound) < excerpts.rows) RejectDamaged(device, m);
}

// Validates a matrix that was copied from unchecked ones. If it is not canonical there is no error,
// since a message should be about the originals.
template <typename Device>
std::optional<CanonicalCsr> IfCanonical(const Device& device, const Csr& copy) {
  try {
    const ValidatedCsr validated = Validate(device, {copy.AsUnchecked("a copy")})[0];
    if (!validated.is_canonical) return std::nullopt;
    // A captured op must go on with the pattern that validation has made. Otherwise that only
    // borrows the arrays which `copy` owns.
    const bool is_same = validated.matrix.row_pointers == copy.row_pointers;
    return CanonicalCsr::WithoutProof(is_same ? copy : validated.matrix.WithValues(copy.values));
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kInvalidArgument) throw;
    return std::nullopt;
  }
}

// Rejects `m` unless the rows that `part` has taken from it are canonical.
template <typename Device>
CanonicalCsr RequireCanonicalPart(const Device& device, const UncheckedCsr& m, const Csr& part) {
  if (const std::optional<CanonicalCsr> canonical = IfCanonical(device, part)) return *canonical;
  RejectDamaged(device, m);
}

}  // namespace tf_csr_ops
