// MakePlan, written once for both devices. It has four steps:
//
//   1. Count the runs and the bytes that each entry of A needs, and so find how many rows fit.
//   2. Write those rows' runs as a matrix, of entries of A by tiles.
//   3. Transpose that, which sorts the runs by tile and keeps them in A's order within one.
//   4. Have the device find each term's place.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "tf_csr_ops/cc/core/device/tabulate.h"
#include "tf_csr_ops/cc/core/format/format.h"
#include "tf_csr_ops/cc/core/planned/run_cutter.h"
#include "tf_csr_ops/cc/core/planned/runs.h"
#include "tf_csr_ops/cc/core/structure/structure.h"

namespace tf_csr_ops {

// A pattern whose values are the positions of its entries, as float64, so that they can be followed
// through a transpose or a copy. If the entries will stay where they are, it gets no values.
template <typename Device>
Csr Numbered(const Device& device, Csr m, bool will_move) {
  m.dtype = DType::kFloat64;
  m.values = Tabulate<double>(device, will_move ? m.nnz : 0,
                              [] TF_CSR_DEVICE(int64_t entry) { return double(entry); });
  return m;
}

// The Numbered operands as the product reads them: after their transposes, and A with all batch
// axes.
template <typename Device>
std::pair<Csr, Csr> Arrange(const Device& device, const PlannedPatterns& patterns, Csr a, Csr b) {
  const Shape& product = patterns.product.shape;
  a = Numbered(device, a, patterns.transpose_a || a.shape.members() != product.members());
  b = Numbered(device, b, patterns.transpose_b);
  if (patterns.transpose_a) a = Transpose(device, a, /*conjugate=*/false);
  if (patterns.transpose_b) {
    if (IsHypersparse(b)) RelabelTogether(device, a, b);
    b = Transpose(device, b, /*conjugate=*/false);
  }
  return {RepeatMembers(device, a, product.batch_dims()), b};
}

// The work of cutting one entry's runs, which takes searches. On Zen 5 cores it took from 5 to
// 150 ns, the longer the more tiles cut the entry's terms.
inline constexpr int64_t kWorkToCutEntry = 32;

// Running totals over the entries of A, each from zero up to and including the sum of all.
struct RunCounts {
  Array<int64_t> runs, bytes;
};

template <typename Device>
RunCounts CountRuns(const Device& device, const Csr& a, const RunCutter cutter) {
  const RunCounts counts{Allocate<int64_t>(device.allocator(), a.nnz + 1),
                         Allocate<int64_t>(device.allocator(), a.nnz + 1)};
  int64_t *runs = counts.runs.get(), *bytes = counts.bytes.get();
  device.Zero(runs, sizeof(int64_t));
  device.Zero(bytes, sizeof(int64_t));
  const auto count_runs = [=] TF_CSR_DEVICE(int32_t tall_row, int64_t entry) {
    int64_t own_runs = 0, terms = 0;
    cutter.ForEachRun(tall_row, entry, [&](int64_t, EntryRange in_b) {
      ++own_runs;
      terms += in_b.size();
    });
    runs[entry + 1] = own_runs;
    bytes[entry + 1] = own_runs * sizeof(Run) + terms * sizeof(uint16_t);
  };
  ForEachEntry(device, a, count_runs, kWorkToCutEntry);
  PrefixSum(device, runs, a.nnz + 1);
  PrefixSum(device, bytes, a.nnz + 1);
  return counts;
}

// How many tall rows, from the top, have runs, places and tile pointers that fit in `max_bytes`.
template <typename Device>
int64_t RowsThatFit(const Device& device, const Csr& a, const Csr& product, const int64_t* bytes,
                    int64_t max_bytes) {
  const int64_t *in_a = a.row_pointers.get(), *in_product = product.row_pointers.get();
  return FindFirst(device, a.shape.tall_rows(), [=] TF_CSR_DEVICE(int64_t row) {
    constexpr int64_t kWord = sizeof(uint32_t);
    const int64_t tiles = CeilDiv<int64_t>(in_product[row + 1], kPlanTileSize);
    return RoundUp(bytes[in_a[row + 1]], kWord) + tiles * kWord > max_bytes;
  });
}

// The runs of the first entries of A, in A's order.
struct UnsortedRuns {
  // A row for each of those entries, and a column for each tile. A value is the run's index in the
  // arrays below, as float64.
  Csr tiles;
  Array<Run> runs;      // `first_term` holds the number of terms.
  Array<int32_t> rows;  // The product's tall row.
};

template <typename Device>
UnsortedRuns WriteRuns(const Device& device, const Csr& a, const RunCutter cutter,
                       Array<const int64_t> starts, int64_t entries, int64_t all_tiles) {
  const int64_t count = ReadOnHost(device, starts.get() + entries);
  const auto tiles = Allocate<int32_t>(device.allocator(), count);
  const Csr pattern =
      Csr::AssumeValid(Shape({entries, all_tiles}), DType::kFloat64, count, starts, tiles, nullptr);
  const UnsortedRuns unsorted{Numbered(device, pattern, /*will_move=*/true),
                              Allocate<Run>(device.allocator(), count),
                              Allocate<int32_t>(device.allocator(), count)};

  const int64_t* first_runs = starts.get();
  const double* positions = a.values_as<double>();
  int32_t *to_tiles = tiles.get(), *to_rows = unsorted.rows.get();
  Run* to_runs = unsorted.runs.get();
  const auto write_runs = [=] TF_CSR_DEVICE(int32_t tall_row, int64_t entry) {
    if (entry >= entries) return;
    const uint32_t in_a = positions ? positions[entry] : entry;
    int64_t run = first_runs[entry];
    cutter.ForEachRun(tall_row, entry, [&](int64_t tile, EntryRange in_b) {
      to_tiles[run] = tile;
      to_rows[run] = tall_row;
      to_runs[run++] = {uint32_t(tile), in_a, uint32_t(in_b.begin), uint32_t(in_b.size())};
    });
  };
  ForEachEntry(device, a, write_runs, kWorkToCutEntry);
  return unsorted;
}

// Fills in the runs of the plan's tiles, and gives the tall row of each. Runs beyond those tiles
// are left out.
template <typename Device>
Array<int32_t> SortRuns(const Device& device, const UnsortedRuns& unsorted, Plan& plan) {
  const Csr by_tile = Transpose(device, unsorted.tiles, /*conjugate=*/false);
  const int64_t* tile_pointers = by_tile.row_pointers.get();
  const double* order = by_tile.values_as<double>();
  const Run* runs = unsorted.runs.get();
  const int32_t* rows = unsorted.rows.get();
  const int64_t count = plan.run_count = ReadOnHost(device, tile_pointers + plan.tiles);
  plan.tile_pointers = Tabulate<uint32_t>(
      device, plan.tiles + 1, [=] TF_CSR_DEVICE(int64_t tile) { return tile_pointers[tile]; });

  const auto term_storage = Tabulate<int64_t>(device, count + 1, [=] TF_CSR_DEVICE(int64_t i) {
    return i > 0 ? runs[int64_t(order[i - 1])].first_term : 0;
  });
  const int64_t* first_terms = term_storage.get();
  PrefixSum(device, term_storage.get(), count + 1);
  plan.place_count = RoundUp<int64_t>(ReadOnHost(device, first_terms + count), 2);
  plan.runs = Tabulate<Run>(device, count + 1, [=] TF_CSR_DEVICE(int64_t i) {
    Run run = i < count ? runs[int64_t(order[i])] : Run{};
    run.first_term = first_terms[i];
    return run;
  });
  return Tabulate<int32_t>(device, count,
                           [=] TF_CSR_DEVICE(int64_t i) { return rows[int64_t(order[i])]; });
}

template <typename Device>
Array<uint32_t> PositionsOf(const Device& device, const Csr& arranged, int64_t count) {
  const double* positions = arranged.values_as<double>();
  return Tabulate<uint32_t>(device, count,
                            [=] TF_CSR_DEVICE(int64_t entry) { return positions[entry]; });
}

template <typename Device>
Plan MakePlan(const Device& device, const PlannedPatterns& patterns, int64_t max_bytes) {
  const auto [valid_a, valid_b, valid_product] =
      ValidateTogether(device, patterns.a, patterns.b, patterns.product);
  const Csr given_a = RequireCanonical(valid_a), given_b = RequireCanonical(valid_b);
  const Csr product = RequireCanonical(valid_product);

  Plan plan;
  plan.b_position_count = patterns.transpose_b ? given_b.nnz : 0;
  // What any plan has: B's positions, and the last element of the tile pointers and of the runs.
  const int64_t fixed_bytes = (plan.b_position_count + 1) * sizeof(uint32_t) + sizeof(Run);
  if (product.nnz == 0 || max_bytes < fixed_bytes) return {};
  const auto [a, b] = Arrange(device, patterns, given_a, given_b);

  const RunCutter cutter(a, b, product);
  RunCounts counts = CountRuns(device, a, cutter);
  const int64_t rows = RowsThatFit(device, a, product, counts.bytes.get(),
                                   std::min(max_bytes, kMaxPlanBytes) - fixed_bytes);
  counts.bytes = nullptr;
  const int64_t covered = ReadOnHost(device, product.row_pointers.get() + rows);
  const int64_t all_tiles = CeilDiv<int64_t>(product.nnz, kPlanTileSize);
  plan.tiles = covered == product.nnz ? all_tiles : covered / kPlanTileSize;
  if (plan.tiles == 0) return {};

  const int64_t entries = ReadOnHost(device, a.row_pointers.get() + rows);
  const Array<int32_t> rows_of_runs =
      SortRuns(device, WriteRuns(device, a, cutter, counts.runs, entries, all_tiles), plan);
  const auto places = Allocate<uint16_t>(device.allocator(), plan.place_count);
  if (places) device.Zero(places.get() + plan.place_count - 1, sizeof(uint16_t));
  FindPlaces(device,
             {RunList(plan, given_a.nnz, b.nnz, product.nnz), rows_of_runs.get(), b.cols.get(),
              CsrView<void>(product), product.shape.cols()},
             places.get());
  plan.places = places;
  plan.b_positions = PositionsOf(device, b, plan.b_position_count);
  return plan;
}

}  // namespace tf_csr_ops
