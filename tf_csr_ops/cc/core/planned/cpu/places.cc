// Finds the place of each term on the CPU, by a table from columns to places.
//
// The table is never cleared, and columns may share a slot if there are very many. So a place that
// it gives is only a guess, which is checked against the product's columns.
#include <algorithm>
#include <cstdint>
#include <vector>

#include "tf_csr_ops/cc/core/device/cpu/scratch.h"
#include "tf_csr_ops/cc/core/planned/cpu/run_ranges.h"

namespace tf_csr_ops::cpu {
namespace {

// A larger table has fewer collisions, but takes longer to set up and leaves the cache.
constexpr int64_t kMaxSlots = 1 << 18;

void FindPlacesInTile(const TermSearch& search, uint32_t tile, uint16_t* table, uint32_t slots,
                      uint16_t* places) {
  const bool has_collisions = static_cast<uint32_t>(search.product_cols) > slots;
  const int64_t first_entry = int64_t{tile} * kPlanTileSize;
  const int32_t* tile_cols = search.product.cols + first_entry;
  int32_t row = -1;
  EntryRange candidates{};
  for (auto [index, end] = search.runs.RunsOf(tile); index < end; ++index) {
    if (search.rows[index] != row) {
      row = search.rows[index];
      candidates = search.CandidatesOf(index);
      for (int64_t entry = candidates.begin; entry < candidates.end; ++entry) {
        table[search.product.cols[entry] & (slots - 1)] = entry - first_entry;
      }
    }
    const SizedRun run = search.runs[index];
    const uint32_t least = candidates.begin - first_entry, count = candidates.size();
    for (size_t i = 0; i < run.size; ++i) {
      const int32_t col = search.b_cols[run.first_in_b + i];
      uint16_t place = table[col & (slots - 1)];
      if (place - least >= count || tile_cols[place] != col) {
        place = has_collisions ? search.PlaceOf(candidates, col) : kDroppedTerm;
      }
      places[run.first_term + i] = place;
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
