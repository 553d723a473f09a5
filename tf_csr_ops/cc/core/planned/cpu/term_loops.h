// The two loops from which the CPU's kernels are made.
//
// A loop over the terms of each run would mostly mispredict its end. So the kernels split their
// work in two. What needs a run's values of A and B is done in whole *groups* of terms, which may
// reach past the run's end. What needs the places is done in one long loop for many runs, whose
// places follow each other in the plan. A buffer of terms lies between the two.
//
// No multiplication is fused with an addition, so the bits do not depend on the processor. Complex
// numbers are taken term by term, since the compiler may fuse theirs in vectors.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

#include "tf_csr_ops/cc/core/device/cpu/device.h"
#include "tf_csr_ops/cc/core/device/cpu/simd.h"
#include "tf_csr_ops/cc/core/planned/cpu/run_ranges.h"

namespace tf_csr_ops::cpu {

// The gradient by A has a partial sum for each term of a group, so this decides its last bits.
inline constexpr int kGroupTerms = 8;
// A short run is padded to at most this many terms. A higher limit would make more runs take the
// same branches, and waste more arithmetic on each.
inline constexpr int kMaxPaddedTerms = 32;
// A buffer with more terms leaves the L1 cache, and one with fewer ends the long loop more often.
inline constexpr int kBufferedTerms = 2 * kPlanTileSize;
// The size of an array that places index. Its upper half starts at kDroppedTerm, and the remainder
// by this size keeps even a damaged place in bounds.
inline constexpr int kPlaceSlots = 2 * kPlanTileSize;
static_assert((kPlaceSlots & (kPlaceSlots - 1)) == 0, "PlaceLoop takes the remainder by a mask.");

// Calls run(Int<kBytes>), compiled for the vectors that suit T. On Zen 5 cores, those of AVX-512
// were no faster than those of AVX2.
template <typename T, typename Run>
void WithVectorsFor(const Device& device, Run run) {
  if constexpr (!kIsComplex<T>) {
    if (device.vector_bytes() >= 32) return Vectorized(Int<32>{}, [&] { run(Int<32>{}); });
  }
  Vectorized(Int<16>{}, [&] { run(Int<16>{}); });
}

// A plan's runs, read in groups of terms.
template <typename T, int kBytes>
class GroupedRuns : public RunList {
 public:
  using Real = typename simd::RealOf<T>::Type;
  typedef Real Vector __attribute__((vector_size(kBytes), aligned(alignof(Real))));
  static constexpr int kLanes = kBytes / sizeof(Real), kVectorsInGroup = kGroupTerms / kLanes;

  // Runs are padded to twice their mean size, so that most take the same number of groups. More
  // padding would waste arithmetic, and less would leave more branches to mispredict. On Zen 5
  // cores, this was 5% faster in the mean than a fixed padding to 16 terms.
  explicit GroupedRuns(const RunList& list)
      : RunList(list),
        least_terms_(
            std::clamp<int64_t>(int64_t{2} * terms / std::max(count, 1u), 1, kMaxPaddedTerms)) {}

  static const Vector& At(const T* first) { return *reinterpret_cast<const Vector*>(first); }
  static Vector& At(T* first) { return *reinterpret_cast<Vector*>(first); }

  // Whether the run's groups lie within A and B, and fit in a buffer. The few other runs are taken
  // term by term.
  bool HasRoomForGroups(const SizedRun& run) const {
    return run.in_a < a_size && run.size <= kPlanTileSize &&
           uint64_t{run.first_in_b} + run.size + kMaxPaddedTerms <= b_size;
  }

  // Calls visit(first term, index within its group) on each vector of a run's groups.
  template <typename Visit>
  void ForEachVector(const SizedRun& run, Visit visit) const {
    const size_t padded = std::max(run.size, least_terms_);
    size_t first = 0;
    do {
      for (int i = 0; i < kVectorsInGroup; ++i) visit(first + i * kLanes, i);
    } while ((first += kGroupTerms) < padded);
  }

  // The places of `size` terms, after a check that the plan has them.
  const uint16_t* PlacesOf(uint32_t first_term, uint64_t size) const {
    if (first_term + size > terms) RejectDamagedPlan();
    return places + first_term;
  }

 private:
  uint32_t least_terms_;
};

// The long loop over the places of one tile.
//
// It takes most of the time, and reads only the L1 cache. So it also prefetches later places, and
// the next tile's values. On Zen 5 cores, that saved up to a third of a large product's time.
template <typename T>
class PlaceLoop {
 public:
  // `values` are the tile's own, in the product or in the gradient by it.
  explicit PlaceLoop(const T* values) : values_(values) {}

  // Calls visit(first term, slots) on the terms [0, size) in order, a few at a time. Their slots,
  // which are their places modulo kPlaceSlots, come in a std::array.
  template <typename Visit>
  void operator()(const uint16_t* places, size_t size, Visit visit) {
    constexpr size_t kTermsPerStep = 16, kValuesPerLine = 64 / sizeof(T);
    size_t step = 0;
    for (; step + kTermsPerStep <= size; step += kTermsPerStep) {
      Prefetch(places, step + kBufferedTerms);
      for (size_t i = 0; i < kTermsPerStep; i += kValuesPerLine) Prefetch(values_, fetched_ + i);
      fetched_ = std::min<size_t>(fetched_ + kTermsPerStep, 2 * kPlanTileSize);
      for (size_t first = step; first < step + kTermsPerStep; first += 4) {
        uint64_t four;  // One load and one mask serve four places.
        std::memcpy(&four, places + first, sizeof(four));
        four &= (kPlaceSlots - 1) * uint64_t{0x0001'0001'0001'0001};
        visit(first, std::array<size_t, 4>{uint16_t(four), uint32_t(four) >> 16,
                                           uint16_t(four >> 32), four >> 48});
      }
    }
    for (; step < size; ++step) visit(step, std::array{places[step] % size_t{kPlaceSlots}});
  }

 private:
  const T* values_;
  size_t fetched_ = kPlanTileSize;  // The next of them to prefetch.
};

}  // namespace tf_csr_ops::cpu
