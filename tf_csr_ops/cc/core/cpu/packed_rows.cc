#include "tf_csr_ops/cc/core/cpu/packed_rows.h"

#include <algorithm>

namespace tf_csr_ops::cpu {
namespace {

// Packing an entry costs as much as marking several, so it must be used this often.
constexpr int64_t kMinWorkPerEntry = 12;
constexpr int64_t kMinEntriesPerRow = 2;
constexpr double kMaxWordsPerEntry = 0.6;

template <typename Visit>
void ForEachRow(const Device& device, const Csr& m, Visit visit) {
  const RowGroups rows = RowGroups::Rows(m);
  const int64_t parts = device.TaskCount(m.nnz + rows.count());
  device.RunTasks(parts, [&](int64_t part, int) {
    const int64_t end = PartStart(rows.count(), part + 1, parts);
    for (int64_t row = PartStart(rows.count(), part, parts); row < end; ++row)
      visit(row, rows[row]);
  });
}

}  // namespace

std::optional<PackedRows> PackRows(const Device& device, const Csr& m, int64_t work) {
  if (m.nnz <= kMinEntriesPerRow * m.shape.tall_rows() ||
      work < kMinWorkPerEntry * (m.nnz + m.shape.tall_rows()))
    return std::nullopt;
  const int32_t rows = m.shape.tall_rows();
  const int32_t* cols = m.cols.get();

  const auto row_pointers = Allocate<int64_t>(device.allocator(), rows + int64_t{1});
  row_pointers[0] = 0;
  ForEachRow(device, m, [&](int64_t row, EntryRange entries) {
    int32_t words = entries.size() > 0;
    for (int64_t e = entries.begin + 1; e < entries.end; ++e) {
      words += WordOf(cols[e]) != WordOf(cols[e - 1]);
    }
    row_pointers[row + 1] = words;
  });
  PrefixSum(device, row_pointers.get() + 1, rows);
  const int64_t total = row_pointers[rows];
  if (total > kMaxWordsPerEntry * m.nnz) return std::nullopt;

  const PackedRows packed{row_pointers, Allocate<uint32_t>(device.allocator(), total),
                          Allocate<uint64_t>(device.allocator(), total)};
  PreferHugePages(packed.words.get(), total * sizeof(uint32_t));
  PreferHugePages(packed.masks.get(), total * sizeof(uint64_t));
  ForEachRow(device, m, [&](int64_t row, EntryRange entries) {
    int64_t place = row_pointers[row] - 1;
    uint32_t previous = ~0u;
    uint64_t mask = 0;
    for (int64_t e = entries.begin; e < entries.end; ++e) {
      const uint32_t word = WordOf(cols[e]);
      const uint64_t continues = word == previous;  // As a branch it would be unpredictable.
      place += 1 - continues;
      mask = (mask & -continues) | MaskOf(cols[e]);
      packed.words[place] = previous = word;
      packed.masks[place] = mask;
    }
  });
  return packed;
}

}  // namespace tf_csr_ops::cpu
