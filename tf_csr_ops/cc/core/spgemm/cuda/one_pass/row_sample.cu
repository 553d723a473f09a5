#include <algorithm>
#include <cmath>

#include "tf_csr_ops/cc/core/base/column_hash.h"
#include "tf_csr_ops/cc/core/device/cuda/launch.cuh"
#include "tf_csr_ops/cc/core/format/cuda/validate.h"
#include "tf_csr_ops/cc/core/spgemm/cuda/one_pass/hashed_rows.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/one_pass/row_sample.cuh"

namespace tf_csr_ops::cuda {
namespace {

// The warp takes 32 rows of A from `first_row` on, and looks at the first and the last entry of
// each. It counts the different runs of eight rows of B that those select: about 10 for a stencil,
// and 64 for a random matrix.
__device__ int CountRunsOfB(const ProductPattern& pattern, int64_t first_row) {
  constexpr int kRowsPerRun = 8;
  const RowFactors row = pattern.Factors((first_row + Lane()) % pattern.tall_rows());
  const auto count_at = [&](int64_t a_entry) {
    const int run = row.a.size() > 0 ? pattern.BRowIndex(row, a_entry) / kRowsPerRun : -1;
    return CountLanes(!(__match_any_sync(kAllLanes, run) & LanesBelow()));
  };
  return count_at(row.a.begin) + count_at(row.a.end - 1);
}

// Each warp takes one row. A HashedRows can count any row that one of the methods can form.
__global__ void __launch_bounds__(kBlockSize)
    SampleKernel(const __grid_constant__ ProductPattern pattern, const Findings* pending,
                 RowSample* sample) {
  __shared__ HashedRows::CountMemory memory[kBlockSize / kWarpSize];
  const int64_t longest_in_a = pending[0].longest_row, longest_in_b = pending[1].longest_row;
  if (AreUnfit(pending) || !StepsFit(longest_in_a, longest_in_b)) return;
  if (GridThread() == 0) sample->longest_in_a = longest_in_a, sample->longest_in_b = longest_in_b;

  // The rows are cut into equal strata, and one is taken from each. Its place there is hashed, so
  // that the sample cannot fall in step with a period of the matrix.
  const uint32_t stratum = GridThread() / kWarpSize;
  const int64_t rows = pattern.tall_rows();
  const int64_t row = (stratum * rows + __umulhi(HashColumn(stratum), rows)) / RowSample::kRows;
  const int runs = CountRunsOfB(pattern, row);
  const int entries = HashedRows::Count(pattern, pattern.Factors(row), memory[WarpInBlock()]);
  if (Lane() > 0 || entries > HashedRows::kMaxEntries) return;
  atomicAdd(&sample->counted, 1);
  atomicAdd(&sample->entries, entries);
  atomicAdd(&sample->squared_entries, entries * entries);
  atomicAdd(&sample->runs_of_b, runs);
}

}  // namespace

bool RowSample::ReadsNeighbours() const {
  // On an H100 a merge was twice as fast as a sort for a stencil, and half as fast for a random
  // matrix. It was still the faster for a road map, which lies between the two.
  constexpr int kMaxMeanRuns = 48;
  return runs_of_b <= kMaxMeanRuns * kRows;
}

std::optional<int64_t> RowSample::CapacityFor(int64_t rows) const {
  // The result keeps the margin, so a larger one costs memory, and a smaller one more often a pass
  // in vain. Its fixed part is for kinds of row that are too rare to be in the sample.
  constexpr double kStandardErrors = 4, kFixedMargin = 0.01, kMaxMargin = 0.125;
  const double mean = MeanEntries();
  const double variance = std::max(1.0 * squared_entries / kRows - mean * mean, 0.0);
  const double margin = kStandardErrors * std::sqrt(variance / kRows) + kFixedMargin * mean;
  if (entries == 0 || margin > kMaxMargin * mean) return std::nullopt;
  return std::ceil((mean + margin) * rows);
}

RowSample SampleRows(const Device& device, const Product& product, const Findings* pending) {
  const auto sample = Allocate<RowSample>(device.allocator(), 1);
  device.Zero(sample.get(), sizeof(RowSample));
  Launch(device, SampleKernel, {RowSample::kRows * kWarpSize / kBlockSize}, ProductPattern(product),
         pending, sample.get());
  return ReadOnHost(device, sample.get());
}

}  // namespace tf_csr_ops::cuda
