// Walking Links whose indices nobody has validated.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "tf_csr_ops/cc/core/device/cpu/entries.h"
#include "tf_csr_ops/cc/core/spmm/links.h"

namespace tf_csr_ops::cpu {

// Rejects the matrix at the first index that is out of bounds. Loops copy it, so that their stores
// cannot alias its fields.
class CheckedLinks : public Links {
 public:
  CheckedLinks(const Links& links, const UncheckedCsr& s) : Links(links), s_(&s) {
    if (row_pointers[0] != 0 || row_pointers[tall_rows] != nnz) Reject();
  }

  EntryRange Row(int32_t tall_row) const {
    const uint64_t begin = row_pointers[tall_row], end = row_pointers[tall_row + int64_t{1}];
    if (begin > end || end > static_cast<uint64_t>(nnz)) Reject();
    return {static_cast<int64_t>(begin), static_cast<int64_t>(end)};
  }

  int64_t Column(int64_t entry) const {
    const uint32_t col = cols[entry];
    if (!IsInBounds(col)) Reject();
    return col;
  }

  // Starts to load the row of `c` that a later entry links, for rows too scattered for the hardware
  // to foresee. Inlined by force, or GCC drops the call as having no effect.
  template <typename T>
  [[gnu::always_inline]] void PrefetchAhead(const T* c, int64_t entry, int64_t offset,
                                            int bytes) const {
    constexpr int kAhead = 8, kLineBytes = 64;
    const uint64_t col = static_cast<uint32_t>(cols[std::min(entry + kAhead, nnz - 1)]);
    const uintptr_t start = reinterpret_cast<uintptr_t>(c) + (col * width + offset) * sizeof(T);
    for (int i = 0; i < bytes; i += kLineBytes) {
      __builtin_prefetch(reinterpret_cast<void*>(start + i));
    }
  }

  // The work of one pass over all links, for Device::TaskCount.
  int64_t Work(size_t element_bytes) const {
    constexpr int kBytesPerUnit = 32;
    return (nnz + tall_rows) * (1 + width * element_bytes / kBytesPerUnit);
  }

  std::vector<int32_t> CutRows(int64_t parts) const {
    return cpu::CutRows(row_pointers, tall_rows, nnz, parts);
  }

  // Calls visit(begin, end, offsets) on each member's share of the tall rows [begin, end).
  template <typename Visit>
  void ForEachRun(int32_t begin, int32_t end, int32_t repeat, Visit visit) const {
    ForEachMemberRun(begin, end, member_rows, [&](int32_t member, int32_t first, int32_t last) {
      visit(member * member_rows + first, member * member_rows + last, OffsetsOf(member, repeat));
    });
  }

 private:
  [[noreturn]] void Reject() const { RejectMalformed(*s_); }

  const UncheckedCsr* s_;
};

}  // namespace tf_csr_ops::cpu
