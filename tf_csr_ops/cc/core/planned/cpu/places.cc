// Finds the place of each term on the CPU, by a table from columns to places.
//
// Columns may share a slot if there are very many. A place that the table gives is then only a
// guess, which is checked against the product's columns.
#include <algorithm>
#include <cstdint>
#include <vector>

#include "tf_csr_ops/cc/core/device/cpu/scratch.h"
#include "tf_csr_ops/cc/core/planned/cpu/run_ranges.h"

namespace tf_csr_ops::cpu {
namespace {

// A larger table has fewer collisions, but takes longer to set up and leaves the cache.
constexpr int64_t kMaxSlots = 1 << 18;

// A slot holds its place XOR kDroppedTerm, so that a table of zeros drops every term.
[[gnu::noinline]] void FindPlacesInTile(const TermSearch search, uint32_t tile, uint16_t* table,
                                        uint32_t slots, uint16_t* places) {
  const bool has_collisions = static_cast<uint32_t>(search.product_cols) > slots;
  const int64_t first_entry = int64_t{tile} * kPlanTileSize;
  const int32_t* tile_cols = search.product.cols + first_entry;
  const auto slot_of = [=](int32_t col) -> uint16_t& { return table[col & (slots - 1)]; };
  for (auto [index, end] = search.runs.RunsOf(tile); index < end;) {
    const EntryRange candidates = search.CandidatesOf(index);
    for (int64_t entry = candidates.begin; entry < candidates.end; ++entry) {
      slot_of(search.product.cols[entry]) = (entry - first_entry) ^ kDroppedTerm;
    }
    for (const int32_t row = search.rows[index]; index < end && search.rows[index] == row;
         ++index) {
      Prefetch(search.b_cols, InBAhead(search.runs, index));
      const SizedRun run = search.runs[index];
      const int32_t* cols = search.b_cols + run.first_in_b;
      uint16_t* own = places + run.first_term;
      for (size_t i = 0; i < run.size; ++i) own[i] = slot_of(cols[i]) ^ kDroppedTerm;
      if (!has_collisions) continue;
      for (size_t i = 0; i < run.size; ++i) {
        const bool is_right = own[i] == kDroppedTerm || tile_cols[own[i]] == cols[i];
        if (!is_right) own[i] = search.PlaceOf(candidates, cols[i]);
      }
    }
    for (int64_t entry = candidates.begin; entry < candidates.end; ++entry) {
      slot_of(search.product.cols[entry]) = 0;
    }
  }
}

}  // namespace

void FindPlaces(const Device& device, const TermSearch& search, uint16_t* places) {
  const RunList& runs = search.runs;
  PreferHugePages(places, runs.terms * sizeof(uint16_t));
  const uint32_t slots =
      1 << CeilLog2(std::min<int64_t>({search.product_cols, runs.terms, kMaxSlots}));
  const int64_t tasks = device.TaskCount(2 * WorkOf(runs));
  const std::vector<uint32_t> starts = CutTiles(runs, tasks);
  RunTasksWith(device, tasks, Scratch<uint16_t>(device.allocator()),
               [&](Scratch<uint16_t>& scratch, int64_t task) {
                 uint16_t* table = scratch.Reserve(slots);
                 for (uint32_t tile = starts[task]; tile < starts[task + 1]; ++tile) {
                   FindPlacesInTile(search, tile, table, slots, places);
                 }
               });
}

}  // namespace tf_csr_ops::cpu
