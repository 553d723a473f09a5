// The scaled rows of one row, cut into *steps* for hashed_rows.cuh. In a step, each lane of the
// warp takes one term of the same scaled row, so the columns of a step are distinct.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/device/cuda/warp.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/row_walk.cuh"
#include "tf_csr_ops/cc/core/spgemm/product.h"

namespace tf_csr_ops::cuda {

// The most steps for a row. More would take shared memory from the L1 cache, and a row that has
// more nearly always has too many entries for the table.
inline constexpr int kMaxSteps = 96;

// Whether there is room for the steps of any row, if no rows of A and B are longer than these.
TF_CSR_HOST_DEVICE inline bool StepsFit(int64_t a_row, int64_t b_row) {
  return a_row * CeilDiv<int64_t>(b_row, kWarpSize) <= kMaxSteps;
}

// It is in shared memory, and the whole warp makes each call. S is the type of a scale.
template <typename S>
class StepList {
 public:
  // Lists the row, with scale_of(a_entry) as the scale of each of its entries. Returns the number
  // of steps.
  template <typename ScaleOf>
  __device__ int Write(const ProductPattern& pattern, const RowFactors& row, ScaleOf scale_of) {
    const int a_entries = row.a.size();
    int steps = 0;
#pragma unroll 1
    for (int first = 0; first < a_entries; first += kWarpSize) {
      const int64_t a_entry = row.a.begin + first + Lane();
      const EntryRange b = a_entry < row.a.end ? pattern.BRow(row, a_entry) : EntryRange{};
      const S scale = a_entry < row.a.end ? scale_of(a_entry) : S{};
      const int size = b.size(), own_steps = CeilDiv<unsigned>(size, kWarpSize);
      const int through = steps + WarpScan(own_steps);
#pragma unroll 1
      for (int done = 0, step = through - own_steps; done < size; done += kWarpSize, ++step) {
        TF_CSR_ASSERT(step < kMaxSteps);
        first_entries_[step] = b.begin + done;
        scales_[step] = scale;
        sizes_[step] = min(size - done, kWarpSize);
      }
      steps = ShuffleFrom(through, kWarpSize - 1);
    }
    // Empty steps fill the last burst.
    if (steps + Lane() < RoundUp(steps, kStepsPerBurst)) sizes_[steps + Lane()] = 0;
    __syncwarp();
    return steps;
  }

  // Loads this lane's terms in the burst that starts at `step`.
  template <bool kWithValues, typename View>
  __device__ TermBurst<S> Load(const View& view, int step) const {
    const auto first_entries = LoadBurst(first_entries_ + step);
    const auto scales = LoadBurst(scales_ + step);
    const auto sizes = LoadBurst(sizes_ + step);
    const int32_t* own_cols = Formed(view.b_cols + Lane());
    TermBurst<S> burst{{}, {}, /*distinct=*/true};
#pragma unroll
    for (int i = 0; i < kStepsPerBurst; ++i) {
      const bool has_term = Lane() < sizes.of[i];
      burst.cols[i] = has_term ? __ldg(own_cols + first_entries.of[i]) : kNoColumn;
      if constexpr (kWithValues) {
        const auto* own_values = Formed(view.b_values + Lane());
        const S b_value = has_term ? S(own_values[first_entries.of[i]]) : S{};
        burst.terms[i] = View::Semiring::Combine(scales.of[i], b_value);
      }
    }
    return burst;
  }

 private:
  // One element for each step of a burst, aligned so that they are loaded together.
  template <typename Element>
  struct alignas(sizeof(Element) == 1 ? kStepsPerBurst : 16) PerStep {
    Element of[kStepsPerBurst];
  };

  template <typename Element>
  __device__ static PerStep<Element> LoadBurst(const Element* first) {
    return *reinterpret_cast<const PerStep<Element>*>(first);
  }

  alignas(16) uint32_t first_entries_[kMaxSteps];  // The entry of B that the first lane takes.
  alignas(16) S scales_[kMaxSteps];
  alignas(16) uint8_t sizes_[kMaxSteps];  // The number of lanes that have a term.
};

}  // namespace tf_csr_ops::cuda
