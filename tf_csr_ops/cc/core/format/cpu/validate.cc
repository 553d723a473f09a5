// The parallel checks, as loops over many rows or entries that the compiler vectorises.
#include "tf_csr_ops/cc/core/format/validate.h"

#include <algorithm>
#include <atomic>
#include <deque>

#include "tf_csr_ops/cc/core/device/cpu/device.h"
#include "tf_csr_ops/cc/core/device/cpu/simd.h"
#include "tf_csr_ops/cc/core/format/format.h"

namespace tf_csr_ops::cpu {
namespace {

// Rows are checked this many at a time. A larger step makes longer vector loops, and a smaller one
// passes over more of the empty rows without looking at each.
constexpr int32_t kRowsPerStep = 128;

// A tile's columns then take some 16 KB of the first-level cache. Smaller tiles would spend more of
// their time on working out their bounds.
constexpr int64_t kWorkPerTile = 1 << 11;

// Checks the `count` rows that `pointers` bounds, which count from `member.begin`. Unless `joined`
// is null, their running offsets go there.
template <typename Offset>
void CheckRows(const Offset* pointers, int32_t count, EntryRange member, const int32_t* cols,
               int64_t* joined, Findings& findings) {
  Offset falls = pointers[0] < 0 || pointers[count] > member.size();
  Offset has_empty_row = false;
  for (int32_t row = 0; row < count; ++row) {
    falls |= pointers[row] > pointers[row + 1];
    has_empty_row |= pointers[row] == pointers[row + 1];
  }
  findings.faults += falls;
  if (falls) return;
  if (joined) {
    for (int32_t row = 0; row < count; ++row) joined[row + 1] = member.begin + pointers[row + 1];
  }
  // CheckEntries counts a descent from one row to the next, which is no disorder, so it is taken
  // off here. A row that starts at the matrix's first entry has no entry before it.
  int64_t descents = 0;
  if (pointers[0] == pointers[count]) return;
  int32_t row = 0, end = count;
  while (pointers[end - 1] == pointers[count]) --end;
  while (row < end && member.begin + pointers[row] == 0) ++row;
  const auto descends = [first = cols + member.begin](Offset i) {
    return first[i] <= first[i - 1];
  };
  if (has_empty_row) {
    for (; row < end; ++row)
      descents += (pointers[row] < pointers[row + 1]) & descends(pointers[row]);
  } else {
#pragma GCC unroll 4
    for (; row < end; ++row) descents += descends(pointers[row]);
  }
  findings.disorder -= descents;
}

template <typename Offset>
void CheckMember(const Offset* pointers, int32_t rows, int32_t begin, int32_t end,
                 EntryRange member, const int32_t* cols, int64_t* joined, Findings& findings) {
  findings.faults += pointers[0] != 0 || pointers[rows] != member.size();
  for (int64_t row = begin; row < end; row += kRowsPerStep) {
    CheckRows(pointers + row, std::min<int64_t>(end - row, kRowsPerStep), member, cols,
              joined ? joined + row : nullptr, findings);
  }
}

void CheckEntries(const int32_t* cols, EntryRange entries, uint32_t width, Findings& findings) {
  constexpr int64_t kEntriesPerStep = 1 << 20;  // So that the counts fit in 32-bit lanes.
  if (entries.begin == 0 && entries.end > 0) {
    findings.faults += static_cast<uint32_t>(cols[entries.begin++]) >= width;
  }
  for (int64_t begin = entries.begin; begin < entries.end; begin += kEntriesPerStep) {
    uint32_t greatest = 0, descents = 0;
    for (int64_t e = begin, end = std::min(begin + kEntriesPerStep, entries.end); e < end; ++e) {
      greatest = std::max<uint32_t>(greatest, cols[e]);
      descents += cols[e] <= cols[e - 1];
    }
    findings.faults += greatest >= width;
    findings.disorder += descents;
  }
}

// The check of one matrix, in parts that any thread may run.
class Check {
 public:
  Check(const Device& device, const UncheckedCsr& input) : input_(input) {
    CheckHostFields(input_);
    if (std::holds_alternative<MemberRowPointers>(input_.row_pointers) || rows() == 0) {
      joined_ = Allocate<int64_t>(device.allocator(), rows() + int64_t{1});
      PreferHugePages(joined_.get(), rows() * sizeof(int64_t));
      joined_[0] = 0;
    }
  }

  // For TaskCount. The loop over entries is vectorised, so four of them count as one row.
  int64_t work() const { return rows() + input_.nnz / 4; }

  // Whether the other matrix has the very same indices, as in A times A.
  bool Covers(const UncheckedCsr& other) const {
    return other.cols == input_.cols && other.nnz == input_.nnz &&
           other.shape.dims() == input_.shape.dims() && other.row_pointers == input_.row_pointers;
  }

  void Run(int64_t part, int64_t parts) {
    Findings findings{};
    const int64_t tiles = CeilDiv(work() / parts + 1, kWorkPerTile);
    for (int64_t tile = 0; tile < tiles; ++tile)
      CheckTile(part * tiles + tile, parts * tiles, findings);
    faults_ += findings.faults;
    disorder_ += findings.disorder;
  }

  // Gives the outcome for any input that this check covers.
  ValidatedCsr Finish(const UncheckedCsr& input) const {
    if (faults_ > 0) RejectMalformed(input_);
    return {input.name, AsCsr(input, joined_), disorder_ == 0};
  }

 private:
  int32_t rows() const { return input_.shape.tall_rows(); }

  // A *tile* has the same share of the rows as of the entries. Checking a row reads its first
  // column, which is then mostly among the entries just checked, and still in the cache.
  void CheckTile(int64_t tile, int64_t tiles, Findings& findings) const {
    CheckEntries(input_.cols,
                 {PartStart(input_.nnz, tile, tiles), PartStart(input_.nnz, tile + 1, tiles)},
                 input_.shape.cols(), findings);
    const int32_t begin = PartStart(rows(), tile, tiles), end = PartStart(rows(), tile + 1, tiles);
    if (const auto* members = std::get_if<MemberRowPointers>(&input_.row_pointers)) {
      const int64_t height = input_.shape.rows();
      ForEachMemberRun(begin, end, height, [&](int32_t m, int32_t first_row, int32_t end_row) {
        CheckMember(members->row_pointers + m * (height + 1), height, first_row, end_row,
                    {members->batch_pointers[m], members->batch_pointers[m + 1]}, input_.cols,
                    joined_.get() + m * height, findings);
      });
    } else if (begin < end) {
      CheckMember(std::get<const int64_t*>(input_.row_pointers), rows(), begin, end,
                  {0, input_.nnz}, input_.cols, nullptr, findings);
    }
  }

  const UncheckedCsr& input_;
  Array<int64_t> joined_;
  std::atomic<int64_t> faults_{0}, disorder_{0};
};

}  // namespace

std::vector<ValidatedCsr> Validate(const Device& device, const std::vector<UncheckedCsr>& inputs) {
  std::deque<Check> checks;
  const auto check_of = [&](const UncheckedCsr& input) {
    return std::find_if(checks.begin(), checks.end(),
                        [&](const Check& check) { return check.Covers(input); });
  };
  int64_t work = 0;
  for (const UncheckedCsr& input : inputs) {
    if (check_of(input) == checks.end()) work += checks.emplace_back(device, input).work();
  }
  const int64_t parts = device.TaskCount(work);
  device.RunTasks(parts, [&](int64_t part, int) {
    VisitVectorBytes(device.vector_bytes(), [&](auto bytes) {
      for (Check& check : checks) Vectorized(bytes, [&] { check.Run(part, parts); });
    });
  });
  std::vector<ValidatedCsr> validated;
  for (const UncheckedCsr& input : inputs) {
    validated.push_back(check_of(input)->Finish(input));
  }
  return validated;
}

}  // namespace tf_csr_ops::cpu
