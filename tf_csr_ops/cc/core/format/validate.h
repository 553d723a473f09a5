// What both devices share of Validate.
//
// Each device first runs a parallel pass that only finds out whether all is well. If it is not,
// RejectMalformed goes over a host copy again to name the first fault.
#pragma once

#include <cstdint>
#include <string_view>

#include "tf_csr_ops/cc/core/base/csr.h"

namespace tf_csr_ops {

// What the parallel pass adds up over all rows and entries.
struct Findings {
  int64_t faults;
  // Entries whose column is not above the previous entry's, less those that start a row. Counting
  // so spares each entry the search for its row.
  int64_t disorder;
};

// Checks what is on the host for either device. It must pass before the parallel pass runs.
void CheckHostFields(const UncheckedCsr& input);

[[noreturn]] void RejectColumn(int64_t entry, int64_t col, const Shape& shape,
                               std::string_view name);

// Throws an error that names the first fault of a matrix whose indices are on the host.
[[noreturn]] void RejectMalformed(const UncheckedCsr& input);

// The input with running row pointers: its own, or else `joined`.
Csr AsCsr(const UncheckedCsr& input, Array<const int64_t> joined);

}  // namespace tf_csr_ops
