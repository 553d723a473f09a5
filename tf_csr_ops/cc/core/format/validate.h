// What both devices share of Validate.
//
// Each device first runs a parallel pass that only finds out whether there is a fault. If there is,
// RejectMalformed goes serially over a copy on the host, to name the first one.
#pragma once

#include <cstdint>
#include <string_view>

#include "tf_csr_ops/cc/core/base/csr.h"

namespace tf_csr_ops {

// What the parallel pass adds up over all rows and entries.
struct Findings {
  int64_t faults;  // Zero if all indices are in bounds.
  // The number of entries that are out of order within their row, so zero for a canonical matrix.
  // The loop over entries counts each one whose column is not above that of the entry before it.
  // The loop over rows subtracts those that start a row. This way no entry has to find its row.
  int64_t disorder;
  int64_t longest_row;  // The most entries in one row. Only a GPU finds it.
};

// Checks the sizes and the batch pointers, which are on the host for either device. The parallel
// pass relies on them to stay in bounds.
void CheckHostFields(const UncheckedCsr& input);

[[noreturn]] void RejectColumn(int64_t entry, int64_t col, const Shape& shape,
                               std::string_view name);

// Throws an error that names the first fault of a matrix whose indices are on the host.
[[noreturn]] void RejectMalformed(const UncheckedCsr& input);

// The input as a Csr, without any check. `joined` has running row pointers that were made from its
// MemberRowPointers, or is null if its own are running already.
Csr AsCsr(const UncheckedCsr& input, Array<const int64_t> joined);

}  // namespace tf_csr_ops
