// The checks of single rows and entries, which the kernel of validate.cu deals out to its threads.
#pragma once

#include <cstdint>
#include <variant>

#include "tf_csr_ops/cc/core/format/validate.h"

namespace tf_csr_ops::cuda {

// Checks one row or entry of a matrix at a time. It reads nothing out of bounds.
class Validator {
 public:
  Validator() = default;
  // `batch_pointers` is the input's array where this device can read it; one member needs none.
  // For MemberRowPointers, the rows' running offsets go to `joined`.
  Validator(const UncheckedCsr& input, const int32_t* batch_pointers, int64_t* joined)
      : joined_(joined),
        cols_(input.cols),
        nnz_(input.nnz),
        tall_rows_(input.shape.tall_rows()),
        member_rows_(tall_rows_),
        width_(input.shape.cols()) {
    if (const auto* members = std::get_if<MemberRowPointers>(&input.row_pointers)) {
      per_member_ = members->row_pointers;
      member_rows_ = input.shape.rows();
      if (input.shape.members() > 1) batch_pointers_ = batch_pointers;
    } else {
      running_ = std::get<const int64_t*>(input.row_pointers);
    }
  }

  __device__ int64_t rows() const { return tall_rows_; }
  __device__ int64_t entries() const { return nnz_; }

  // Running row pointers are checked as one tall member.
  __device__ int32_t member_rows() const { return member_rows_; }

  __device__ void CheckRow(int32_t member, int32_t row, Findings& findings) const {
    const int32_t tall_row = member * member_rows_ + row;
    EntryRange bounds{0, nnz_};
    if (batch_pointers_) bounds = {batch_pointers_[member], batch_pointers_[member + 1]};
    EntryRange range;
    if (running_) {
      range = {running_[row], running_[row + 1]};
    } else {
      const int32_t* local = per_member_ + tall_row + member;
      range = {bounds.begin + local[0], bounds.begin + local[1]};
      joined_[tall_row] = range.begin;
      if (tall_row == tall_rows_ - 1) joined_[tall_rows_] = range.end;
    }
    const bool starts_well = row == 0 ? range.begin == bounds.begin : range.begin >= bounds.begin;
    const bool ends_well =
        row == member_rows_ - 1 ? range.end == bounds.end : range.end <= bounds.end;
    findings.longest_row = max(findings.longest_row, range.size());
    if (!starts_well || !ends_well || range.begin > range.end) {
      ++findings.faults;
    } else if (range.begin > 0 && range.size() > 0) {
      findings.disorder -= Descends(range.begin);
    }
  }

  __device__ bool IsOutOfRange(int64_t entry) const {
    return static_cast<uint32_t>(cols_[entry]) >= width_;
  }

  // Whether an entry, which must not be the first, fails to ascend from the one before it.
  __device__ bool Descends(int64_t entry) const { return cols_[entry] <= cols_[entry - 1]; }

 private:
  const int64_t* running_ = nullptr;
  const int32_t* per_member_ = nullptr;
  const int32_t* batch_pointers_ = nullptr;
  int64_t* joined_;
  const int32_t* cols_;
  int64_t nnz_;
  int32_t tall_rows_, member_rows_;
  uint32_t width_;
};

}  // namespace tf_csr_ops::cuda
