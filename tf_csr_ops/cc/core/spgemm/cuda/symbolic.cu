#include <climits>
#include <cstddef>

#include "tf_csr_ops/cc/core/spgemm/cuda/accumulators/bitmap_accumulator.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/accumulators/hash_accumulator.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/grid_scan.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/row_analysis.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/row_pass.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/symbolic.cuh"

namespace tf_csr_ops::cuda {
namespace {

// All that the host needs to know, for one copy.
struct Report {
  int64_t nnz;
  int32_t hubs;
  CountOutcome outcome;
};

// It starts as zeros.
struct alignas(16) Progress {
  Report report;
  TierCounters for_count, for_fill;
  bool has_long_rows;
  HubSearch hub_search;
  GridScan::State scan;
};

// Profiles each row and lists it for counting, unless its count is plain already.
__global__ void __launch_bounds__(kBlockSize)
    SurveyKernel(const __grid_constant__ Survey survey, const Findings* pending,
                 const BlockLayout layout, const TierLists lists, int64_t* row_pointers,
                 Progress* progress) {
  const bool unfit = pending && (pending[0].faults || pending[0].disorder || pending[1].faults ||
                                 pending[1].disorder);
  if (GridThread() == 0) {
    if (unfit) progress->report.outcome = CountOutcome::kOperandsUnfit;
    row_pointers[0] = 0;
  }
  if (unfit) return;
  const RowFactors factors = survey.factors();
  const RowSummary summary = survey.Summarize(factors);

  const int64_t row = survey.row();
  int tier = kNoTier;
  if (survey.leads_row()) {
    tier = lists.tiers_for_work[row] = TierForWork(summary.terms, factors.a.size());
    if (tier == kNoTier) row_pointers[row + 1] = 0;
    if (IsLong(tier)) {
      progress->has_long_rows = true;
      RowProfile profile{summary.span, static_cast<int32_t>(min(summary.terms, int64_t{INT_MAX})),
                         Method::kCopy};
      if (factors.a.size() == 1) {
        row_pointers[row + 1] = summary.terms;
        tier = kNoTier;
      } else {
        tier = RowPlanner(layout, tier).PlanCount(profile);
        progress->hub_search.Weigh(profile);
      }
      lists.profiles[row] = profile;
    }
  }
  lists.Append(tier, row);
}

struct CountPass {
  static constexpr int kSumBytes = 0;
  static constexpr bool deterministic = false;

  __device__ void RunLong(const RowTask& task, int32_t row) const {
    int count = 0;
    HubSearch& search = progress->hub_search;
    if (HubSearch::IsHeavy(task.profile) && search.heavy_products > options.max_heavy_products) {
      progress->report.outcome = CountOutcome::kTooManyProducts;
    } else if (options.split_hubs && search.IsHub(task.profile)) {
      if (task.team.rank() == 0) search.Add(row, task, &progress->report.hubs);
    } else if (task.profile.method == Method::kBitmap) {
      count = BitmapAccumulator::Count(view, task);
    } else {
      count = HashAccumulator::Count(view, task);
    }
    if (task.team.rank() == 0) counts[row] = count;
  }

  __device__ void RunShort(const ShortRows& rows, int32_t row) const {
    const int count = rows.Count(view);
    if (rows.leads_group()) counts[row] = count;
  }

  ProductPattern view;
  int64_t* counts;
  Progress* progress;
  CountOptions options;
};

// A long row is planned again, now by its true size and the room that sums take.
__device__ int TierForFill(const BlockLayout& layout, const TierLists& lists, int64_t row,
                           int32_t entries) {
  int tier = entries > 0 ? lists.tiers_for_work[row] : kNoTier;
  if (IsLong(tier)) {
    RowProfile profile = lists.profiles[row];
    tier = RowPlanner(layout, tier).PlanFill(profile, entries);
    lists.profiles[row].method = profile.method;
  }
  return tier;
}

__global__ void __launch_bounds__(kBlockSize)
    ScanAndListKernel(const BlockLayout layout, const TierLists lists, int64_t* counts,
                      Progress* progress) {
  if (progress->report.outcome != CountOutcome::kCounted) return;
  if (const int64_t tier = GridThread(); tier < kFirstTeamTier) {
    lists.counters->listed[tier] = progress->for_count.listed[tier];  // Short rows stay as listed.
  }
  GridScan scan(&progress->scan, counts, lists.rows);
  if (progress->has_long_rows) {
    for (int64_t first = scan.begin(); first < scan.end(); first += kBlockSize) {
      const int64_t row = first + threadIdx.x;
      const int tier = TierForFill(layout, lists, row, row < scan.end() ? counts[row] : 0);
      lists.Append(IsLong(tier) ? tier : kNoTier, row);
    }
  }
  scan.Finish(&progress->report.nnz);
}

__global__ void __launch_bounds__(kBlockSize)
    ListRangeKernel(const BlockLayout layout, const TierLists lists, const int64_t* row_pointers,
                    int32_t begin, int32_t end) {
  const int64_t row = begin + GridThread();
  const int32_t entries = row < end ? row_pointers[row + 1] - row_pointers[row] : 0;
  lists.Append(TierForFill(layout, lists, row, entries), row);
}

}  // namespace

CountedRows CountRows(const Device& device, const Product& product, const CountOptions& options,
                      int64_t* row_pointers) {
  const ProductPattern pattern(product);
  const int64_t rows = pattern.tall_rows();
  if (rows == 0) {
    device.Zero(row_pointers, sizeof(int64_t));
    // No kernel would look at the pending findings.
    return {options.pending ? CountOutcome::kOperandsUnfit : CountOutcome::kCounted};
  }

  constexpr int kBytesPerRow = sizeof(RowProfile) + TierLists::kArrays * sizeof(int32_t) + 1;
  const auto storage =
      Allocate<std::byte>(device.allocator(), sizeof(Progress) + rows * kBytesPerRow);
  auto* progress = reinterpret_cast<Progress*>(storage.get());
  auto* profiles = reinterpret_cast<RowProfile*>(progress + 1);
  auto* arrays = reinterpret_cast<int32_t*>(profiles + rows);
  auto* tiers = reinterpret_cast<uint8_t*>(arrays + TierLists::kArrays * rows);
  const TierLists for_count{&progress->for_count, arrays, rows, tiers, profiles};
  const TierLists for_fill{&progress->for_fill, arrays, rows, tiers, profiles};
  int64_t* counts = row_pointers + 1;

  device.Zero(progress, sizeof(Progress));
  const Survey survey(device, product);
  Launch(device, SurveyKernel, survey.grid(), survey, options.pending,
         BlockLayout(device, CountPass::kSumBytes), for_count, row_pointers, progress);
  RunPass(device, CountPass{pattern, counts, progress, options}, for_count);
  Launch(device, ScanAndListKernel, GridScan::GridFor(rows),
         BlockLayout(device, SizeOfSum(product.a.dtype)), for_fill, counts, progress);

  const Report report = ReadOnHost(device, &progress->report);
  if (report.outcome != CountOutcome::kCounted) return {report.outcome};
  CountedRows counted{report.outcome, report.nnz, for_fill, std::nullopt, storage};
  if (report.hubs > 0) {
    counted.hubs.emplace(device, product, progress->hub_search.hubs, report.hubs, row_pointers);
    counted.nnz += counted.hubs->nnz();
  }
  return counted;
}

void ListOnly(const Device& device, DType dtype, const int64_t* row_pointers, int32_t begin,
              int32_t end, const TierLists& lists) {
  device.Zero(lists.counters, sizeof(TierCounters));
  Launch(device, ListRangeKernel, {CeilDiv<int64_t>(end - begin, kBlockSize)},
         BlockLayout(device, SizeOfSum(dtype)), lists, row_pointers, begin, end);
}

}  // namespace tf_csr_ops::cuda
