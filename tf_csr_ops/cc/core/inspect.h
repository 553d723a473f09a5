// The checks that turn a CsrInput into a Csr.
//
// Each device first runs a parallel pass that only finds out whether all is well. If it is not,
// RejectMalformed goes over a host copy again to name the first fault.
#pragma once

#include <cstdint>
#include <string_view>

#include "tf_csr_ops/cc/core/csr.h"
#include "tf_csr_ops/cc/core/host_device.h"

namespace tf_csr_ops {

struct NamedInput {
  CsrInput input;
  std::string_view name;  // For messages.
};

struct InspectedCsr {
  Csr matrix;
  bool canonical;
};

// What the parallel pass adds up over all rows and entries.
struct Findings {
  int64_t faults;
  // Entries whose column is not above the previous entry's, less those that start a row. Counting
  // so spares each entry the search for its row.
  int64_t disorder;
};

// The GPU's pass, one row or entry at a time. It reads nothing out of bounds.
class Inspector {
 public:
  Inspector() = default;
  // `batch_pointers` is the input's array where this device can read it; one member needs none.
  // For MemberRowPointers, the rows' running offsets go to `joined`.
  Inspector(const CsrInput& input, const int32_t* batch_pointers, int64_t* joined);

  TF_CSR_HOST_DEVICE int64_t rows() const { return tall_rows_; }
  TF_CSR_HOST_DEVICE int64_t entries() const { return nnz_; }

  // Running row pointers are checked as one tall member.
  TF_CSR_HOST_DEVICE int32_t member_rows() const { return member_rows_; }

  TF_CSR_HOST_DEVICE void CheckRow(int32_t member, int32_t row, Findings& findings) const {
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
    if (!starts_well || !ends_well || range.begin > range.end) {
      ++findings.faults;
    } else if (range.begin > 0 && range.size() > 0) {
      findings.disorder -= Descends(range.begin);
    }
  }

  TF_CSR_HOST_DEVICE bool IsOutOfRange(int64_t entry) const {
    return static_cast<uint32_t>(cols_[entry]) >= width_;
  }

  // For entry > 0.
  TF_CSR_HOST_DEVICE bool Descends(int64_t entry) const { return cols_[entry] <= cols_[entry - 1]; }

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

// Checks what is on the host for either device. It must pass before an Inspector runs.
void CheckHostFields(const CsrInput& input, std::string_view name);

[[noreturn]] void RejectColumn(int64_t entry, int64_t col, const Shape& shape,
                               std::string_view name);

// Throws an error that names the first fault of a matrix whose indices are on the host.
[[noreturn]] void RejectMalformed(const CsrInput& input, std::string_view name);

// The input with running row pointers: its own, or else `joined`.
Csr AsCsr(const CsrInput& input, Array<const int64_t> joined);

}  // namespace tf_csr_ops
