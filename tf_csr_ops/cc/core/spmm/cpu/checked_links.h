// How the CPU walks Links. Nobody has validated the indices, so it checks each as it reads it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "tf_csr_ops/cc/core/device/cpu/entries.h"
#include "tf_csr_ops/cc/core/spmm/links.h"

namespace tf_csr_ops::cpu {

// Rejects the matrix at the first index that is out of bounds. Hot loops work on a local copy, so
// that the compiler knows that their stores leave its fields alone, and keeps those in registers.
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

  // The entries of the tall rows [begin, end). This and the next function check many indices in one
  // vector loop, after which the caller may read them unchecked.
  EntryRange Rows(int32_t begin, int32_t end) const {
    uint64_t signs = row_pointers[end];  // A negative pointer or length sets the highest bit.
    for (int64_t row = begin; row < end; ++row) {
      const uint64_t pointer = row_pointers[row];
      signs |= pointer | (row_pointers[row + 1] - pointer);
    }
    if (signs >> 63 || row_pointers[end] > nnz) Reject();
    return {row_pointers[begin], row_pointers[end]};
  }

  // The columns from the first of the entries on.
  const uint32_t* Columns(EntryRange entries) const {
    const auto* first = reinterpret_cast<const uint32_t*>(cols) + entries.begin;
    uint32_t largest = 0;
    for (int64_t i = 0; i < entries.size(); ++i) largest = std::max(largest, first[i]);
    if (entries.size() > 0 && !IsInBounds(largest)) Reject();
    return first;
  }

  // Starts to load `bytes` of the row of `c` that a later entry links, from element `offset` on.
  // The hardware cannot foresee such scattered rows. That entry's column is not checked, because a
  // prefetch cannot fault. Inlining is forced, or GCC drops the call as having no effect.
  template <typename T>
  [[gnu::always_inline]] void PrefetchAhead(const T* c, int64_t entry, int64_t offset,
                                            int bytes) const {
    // How many entries to look ahead. With fewer, a row would not arrive in time. With more, rows
    // would wait longer in the cache, and could be evicted before their use.
    constexpr int kAhead = 8;
    constexpr int kLineBytes = 64;
    const uint64_t col = static_cast<uint32_t>(cols[std::min(entry + kAhead, nnz - 1)]);
    const uintptr_t start = reinterpret_cast<uintptr_t>(c) + (col * width + offset) * sizeof(T);
    for (int i = 0; i < bytes; i += kLineBytes) {
      __builtin_prefetch(reinterpret_cast<void*>(start + i));
    }
  }

  // The work of one pass over all links, for Device::TaskCount.
  int64_t Work(size_t element_bytes) const {
    // The bytes of a dense row that count as a unit of work. With more, a product would wait longer
    // for a second thread; with fewer, it would wake threads that it cannot keep busy.
    constexpr int kBytesPerUnit = 32;
    return (nnz + tall_rows) * (1 + width * element_bytes / kBytesPerUnit);
  }

  // The tall rows at which `parts` parts of about equal work start, and then the end.
  std::vector<int32_t> CutRows(int64_t parts) const {
    return cpu::CutRows(row_pointers, tall_rows, nnz, parts);
  }

  // Calls visit(begin, end, offsets) on each member's share of the tall rows [begin, end).
  template <typename Visit>
  void ForEachMember(int32_t begin, int32_t end, int32_t repeat, Visit visit) const {
    ForEachMemberRun(begin, end, member_rows, [&](int32_t member, int32_t first, int32_t last) {
      visit(member * member_rows + first, member * member_rows + last, OffsetsOf(member, repeat));
    });
  }

 private:
  [[noreturn]] void Reject() const { RejectMalformed(*s_); }

  const UncheckedCsr* s_;  // Only for the message that names the fault.
};

}  // namespace tf_csr_ops::cpu
