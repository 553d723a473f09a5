// Adds the terms of a plan's tiles to a gradient, on one thread.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <vector>

#include "tf_csr_ops/cc/core/planned/cpu/term_loops.h"

namespace tf_csr_ops::cpu {

// The positions that a run adds to, in the gradient by A or in that by B.
inline EntryRange ReachOf(const SizedRun& run, bool is_by_a) {
  const int64_t first = is_by_a ? run.in_a : run.first_in_b;
  return {first, first + (is_by_a ? 1 : run.size)};
}

// The sums of a gradient at the positions in `reach`. Unless that is the whole gradient, there must
// be room for kMaxPaddedTerms more.
template <typename T>
struct PartialGradient {
  T* sums;
  EntryRange reach;
};

struct RunInTile {
  uint32_t tile, index;
};

// It adds to the gradient by A if kIsByA, and else to that by B.
template <bool kIsByA, typename T, int kBytes = 16>
class TileGradients {
 public:
  TileGradients(const RunList& runs, const PlannedSum& sum, PartialGradient<T> gradient)
      : runs_(runs),
        other_(static_cast<const T*>(sum.x)),
        incoming_(static_cast<const T*>(sum.y)),
        gradient_(gradient) {}

  // Adds the runs of the tiles [begin, end). Those that lie outside the gradient's reach are
  // appended to `strays` instead.
  void AddTiles(uint32_t begin, uint32_t end, std::vector<RunInTile>& strays) const {
    if constexpr (kIsComplex<T>) {
      for (uint32_t tile = begin; tile < end; ++tile) {
        for (auto [index, stop] = runs_.RunsOf(tile); index < stop; ++index) {
          AddUnlessStray({tile, uint32_t(index)}, strays);
        }
      }
    } else {
      alignas(64) T slots[kPlaceSlots] = {}, buffer[kBufferedTerms + kMaxPaddedTerms] = {};
      for (uint32_t tile = begin; tile < end; ++tile) AddTile(tile, slots, buffer, strays);
    }
  }

  // The run must lie within the gradient's reach.
  void AddByTerms(RunInTile where) const {
    const SizedRun run = runs_[where.index];
    if (!runs_.IsInBounds(run)) RejectDamagedPlan();
    const uint16_t* places = runs_.places + run.first_term;
    const T* incoming = incoming_ + int64_t{where.tile} * kPlanTileSize;
    const uint32_t tile_size = runs_.SizeOfTile(where.tile);
    T* sums = SumsOf(run);
    if constexpr (kIsByA) {
      Prefetch(other_, InBAhead(runs_, where.index));
      T dot{};
      for (size_t i = 0; i < run.size; ++i) {
        if (places[i] < tile_size) dot += other_[run.first_in_b + i] * incoming[places[i]];
      }
      *sums += dot;
    } else {
      const T scale = other_[run.in_a];
      for (size_t i = 0; i < run.size; ++i) {
        if (places[i] < tile_size) sums[i] += scale * incoming[places[i]];
      }
    }
  }

 private:
  using Runs = GroupedRuns<T, kBytes>;
  using Vector = typename Runs::Vector;
  using Four = typename simd::VectorOf<typename Runs::Real, 4 * sizeof(typename Runs::Real)>::Type;
  using Mask = typename simd::VectorOf<simd::Index<T>, kBytes>::Type;

  bool Covers(const SizedRun& run) const {
    const EntryRange reach = ReachOf(run, kIsByA);
    return gradient_.reach.begin <= reach.begin && reach.end <= gradient_.reach.end;
  }

  T* SumsOf(const SizedRun& run) const {
    return gradient_.sums + (ReachOf(run, kIsByA).begin - gradient_.reach.begin);
  }

  void AddUnlessStray(RunInTile where, std::vector<RunInTile>& strays) const {
    Covers(runs_[where.index]) ? AddByTerms(where) : strays.push_back(where);
  }

  // It copies the tile's incoming gradient to `slots`, and from there to `buffer` term by term.
  void AddTile(uint32_t tile, T* slots, T* buffer, std::vector<RunInTile>& strays) const {
    const T* incoming = incoming_ + int64_t{tile} * kPlanTileSize;
    std::fill(std::copy_n(incoming, runs_.SizeOfTile(tile), slots), slots + kPlanTileSize, T{});
    PlaceLoop<T> for_each_place(incoming);
    for (auto [index, end] = runs_.RunsOf(tile); index < end;) {
      const uint32_t first_term = runs_.runs[index].first_term;
      const size_t size =
          std::min<uint32_t>(runs_.runs[end].first_term - first_term, kBufferedTerms);
      for_each_place(runs_.PlacesOf(first_term, size), size, [&](size_t first, auto at) {
        if constexpr (at.size() == 4) {
          const Four four{slots[at[0]], slots[at[1]], slots[at[2]], slots[at[3]]};
          std::memcpy(buffer + first, &four, sizeof(four));
        } else {
          buffer[first] = slots[at[0]];
        }
      });
      // A run that no buffer can hold is taken term by term, so each turn takes at least one.
      for (const int64_t first = index; index < end; ++index) {
        const SizedRun run = runs_[index];
        const uint64_t start = run.first_term - first_term;
        const bool is_buffered = start + run.size <= size;
        if (!is_buffered && index > first) break;
        const int64_t ahead = InBAhead(runs_, index);
        kIsByA ? Prefetch(other_, ahead) : Prefetch(gradient_.sums, ahead - gradient_.reach.begin);
        const bool is_added = is_buffered && Covers(run) && runs_.HasRoomForGroups(run) &&
                              AddByGroups(run, buffer + start);
        if (__builtin_expect(!is_added, false)) AddUnlessStray({tile, uint32_t(index)}, strays);
      }
    }
  }

  // `incoming` has the gradient by each term's entry, and zero for a dropped term. But zero times
  // an infinite factor would give NaN. So where a factor may not be finite, this adds nothing and
  // returns false.
  bool AddByGroups(const SizedRun& run, const T* incoming) const {
    Mask left;  // For each lane, the number of the run's terms from there on.
    for (int i = 0; i < Runs::kLanes; ++i) left[i] = -i;
    left += simd::Index<T>(run.size);
    const auto without_padding = [&](const Vector& terms) {
      const Mask is_term = left > 0;
      left -= Runs::kLanes;
      return Vector(Mask(terms) & is_term);
    };
    T* sums = SumsOf(run);
    if constexpr (kIsByA) {
      const T* factors = other_ + run.first_in_b;
      Vector dots[Runs::kVectorsInGroup] = {};
      runs_.ForEachVector(run, [&](size_t i, int part) {
        dots[part] += without_padding(Runs::At(factors + i) * Runs::At(incoming + i));
      });
      Four halves[kGroupTerms / 4];
      std::memcpy(halves, dots, sizeof(dots));
      const Four four = halves[0] + halves[1];
      const T dot = (four[0] + four[2]) + (four[1] + four[3]);
      if (std::isnan(dot)) return false;
      *sums += dot;
    } else {
      const T scale = other_[run.in_a];
      if (!std::isfinite(scale)) return false;
      runs_.ForEachVector(run, [&](size_t i, int) {
        Runs::At(sums + i) += without_padding(scale * Runs::At(incoming + i));
      });
    }
    return true;
  }

  const Runs runs_;
  const T *other_, *incoming_;
  const PartialGradient<T> gradient_;
};

}  // namespace tf_csr_ops::cpu
