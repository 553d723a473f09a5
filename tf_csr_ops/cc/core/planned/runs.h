// How the kernels read a plan, and the three kernels that each device provides.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tf_csr_ops/cc/core/base/scalar.h"
#include "tf_csr_ops/cc/core/planned/planned.h"

namespace tf_csr_ops {

// A run, and the number of its terms.
struct SizedRun : Run {
  uint32_t size;
};

// A plan as plain pointers, with the bounds that keep a damaged one from leading outside an array.
// All of them are below 2^32.
struct RunList {
  RunList(const Plan& plan, int64_t a_nnz, int64_t b_nnz, int64_t product_nnz)
      : tile_pointers(plan.tile_pointers.get()),
        runs(plan.runs.get()),
        places(plan.places.get()),
        tiles(plan.tiles),
        count(plan.run_count),
        terms(plan.place_count),
        a_size(a_nnz),
        b_size(b_nnz),
        entries(std::min(plan.tiles * kPlanTileSize, product_nnz)) {}

  TF_CSR_HOST_DEVICE EntryRange RunsOf(uint32_t tile) const {
    const uint32_t begin = tile_pointers[tile], end = tile_pointers[tile + 1];
    return begin <= end && end <= count ? EntryRange{begin, end} : EntryRange{};
  }

  // The last tile may be short.
  TF_CSR_HOST_DEVICE uint32_t SizeOfTile(uint32_t tile) const {
    const uint32_t left = entries - tile * kPlanTileSize;
    return left < kPlanTileSize ? left : kPlanTileSize;
  }

  TF_CSR_HOST_DEVICE SizedRun operator[](int64_t run) const {
    return {runs[run], runs[run + 1].first_term - runs[run].first_term};
  }

  TF_CSR_HOST_DEVICE bool IsInBounds(const SizedRun& run) const {
    return (run.tile < tiles) & (run.in_a < a_size) &
           (uint64_t{run.first_in_b} + run.size <= b_size) &
           (uint64_t{run.first_term} + run.size <= terms);
  }

  const uint32_t* tile_pointers;
  const Run* runs;
  const uint16_t* places;
  uint32_t tiles, count, terms, a_size, b_size;
  uint32_t entries;  // Those of the product that the tiles cover.
};

// Calls `visit` with a value of the type, which must not be a 16-bit one.
template <typename Visit>
void VisitPlannedDType(DType dtype, Visit visit) {
  VisitDType(dtype, [&](auto zero) {
    if constexpr (sizeof(zero) == 2) {
      Reject("a plan takes ", NameOf(dtype), " only after a cast to float32");
    } else {
      visit(zero);
    }
  });
}

// In the next two functions, the values of B, or the gradient by them, are in the order of
// `first_in_b`.

// Writes the entries of the product that the tiles cover.
TF_CSR_ON_EACH_DEVICE(void SumTiles(const Device& device, const RunList& runs,
                                    const PlannedSum& sum));

// Adds the runs' terms to the gradient by A or by B.
TF_CSR_ON_EACH_DEVICE(void AddRunGradients(const Device& device, const RunList& runs,
                                           const PlannedSum& sum));

// What it takes to find the places of a plan whose runs are made.
struct TermSearch {
  // The entries of the product among which a run's terms fall: those of its row in its tile.
  TF_CSR_HOST_DEVICE EntryRange CandidatesOf(int64_t run) const {
    const int64_t first = int64_t{runs.runs[run].tile} * kPlanTileSize, end = first + kPlanTileSize;
    const EntryRange row = product.Row(rows[run]);
    return {row.begin > first ? row.begin : first, row.end < end ? row.end : end};
  }

  // By a binary search.
  TF_CSR_HOST_DEVICE uint16_t PlaceOf(EntryRange candidates, int32_t col) const {
    const int64_t entry = LowerBound(product.cols, candidates.begin, candidates.end, col);
    const bool is_stored = entry < candidates.end && product.cols[entry] == col;
    return is_stored ? static_cast<uint64_t>(entry) % kPlanTileSize : kDroppedTerm;
  }

  RunList runs;         // It has no places yet.
  const int32_t* rows;  // For each run, the product's tall row.
  const int32_t* b_cols;
  CsrView<void> product;
  int32_t product_cols;
};

// Writes the place of each term.
TF_CSR_ON_EACH_DEVICE(void FindPlaces(const Device& device, const TermSearch& search,
                                      uint16_t* places));

}  // namespace tf_csr_ops
