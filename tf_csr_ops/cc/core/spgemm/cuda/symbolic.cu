// The symbolic phase is three launches: RowAnalysisKernel, RowsKernel with a SymbolicPass, and
// ScanAndBinKernel. Until the last of them, the size of row r is kept in row_pointers[r + 1].
#include <climits>
#include <cstddef>

#include "tf_csr_ops/cc/core/device/cuda/mailbox.cuh"
#include "tf_csr_ops/cc/core/format/cuda/validate.h"
#include "tf_csr_ops/cc/core/spgemm/cuda/accumulators/bitmap_accumulator.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/accumulators/hash_accumulator.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/grid_scan.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/row_analysis.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/row_pass.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/symbolic.cuh"

namespace tf_csr_ops::cuda {
namespace {

// All that the host needs to know, together so that one message brings it.
struct Report {
  int64_t nnz;
  int32_t hubs;
  SymbolicOutcome outcome;
  bool has_long_rows;  // If not, no row needs to be planned again.
};

// What the three kernels share, in global memory. It starts as zeros.
struct alignas(16) Progress {
  Report report;
  BinCounters symbolic_bins, numeric_bins;
  HubSearch hub_search;
  GridScan::State scan;
};

// Analyses each row, plans it and lists it in its bin. An empty row is not listed, and neither is a
// long one that is a single scaled row, because their sizes are known already.
__global__ void __launch_bounds__(kBlockSize)
    RowAnalysisKernel(const __grid_constant__ RowAnalysis analysis, const Findings* pending,
                      const BlockLayout layout, const RowBins bins, int64_t* row_pointers,
                      Progress* progress) {
  const bool unfit = AreUnfit(pending);
  if (GridThread() == 0) {
    if (unfit) progress->report.outcome = SymbolicOutcome::kOperandsUnfit;
    row_pointers[0] = 0;
  }
  if (unfit) return;
  const RowFactors factors = analysis.factors();
  const RowSummary summary = analysis.Summarize(factors);

  const int64_t row = analysis.row();
  int bin = kNoBin;
  if (analysis.leads_row()) {
    bin = bins.bins_for_work[row] = BinForWork(summary.terms, factors.a.size());
    if (bin == kNoBin) row_pointers[row + 1] = 0;
    if (IsLong(bin)) {
      progress->report.has_long_rows = true;
      RowProfile profile{summary.span, static_cast<int32_t>(min(summary.terms, int64_t{INT_MAX})),
                         AccumulatorKind::kCopy};
      if (factors.a.size() == 1) {
        row_pointers[row + 1] = summary.terms;
        bin = kNoBin;
      } else {
        bin = RowPlanner(layout, bin).PlanSymbolic(profile);
        progress->hub_search.Weigh(profile);
      }
      bins.profiles[row] = profile;
    }
  }
  bins.Append(bin, row);
}

// The Pass (see row_pass.cuh) that counts the distinct columns of each row.
struct SymbolicPass {
  static constexpr int kSumBytes = 0;
  static constexpr bool deterministic = false;

  __device__ void RunLong(const RowTask& task, int32_t row) const {
    int count = 0;
    HubSearch& search = progress->hub_search;
    if (HubSearch::IsHeavy(task.profile) && search.heavy_terms > options.max_heavy_terms) {
      progress->report.outcome = SymbolicOutcome::kTooManyTerms;
    } else if (options.split_hubs && search.IsHub(task.profile)) {
      // A hub is left at size 0 for now. HubRows counts it after the scan.
      if (task.team.rank() == 0) search.Add(row, task, &progress->report.hubs);
    } else if (task.profile.accumulator == AccumulatorKind::kBitmap) {
      count = BitmapAccumulator::Symbolic(view, task);
    } else {
      count = HashAccumulator::Symbolic(view, task);
    }
    if (task.team.rank() == 0) counts[row] = count;
  }

  __device__ void RunShort(const ShortRows& rows, int32_t row) const {
    const int count = rows.Symbolic(view);
    if (rows.leads_group()) counts[row] = count;
  }

  ProductPattern view;
  int64_t* counts;  // Receives the size of each row.
  Progress* progress;
  SymbolicOptions options;
};

// The bin of a row in the numeric phase. A long row is planned again, because its true size is now
// known, and its accumulator must also hold sums.
__device__ int NumericBin(const BlockLayout& layout, const RowBins& bins, int64_t row,
                          int32_t entries) {
  int bin = entries > 0 ? bins.bins_for_work[row] : kNoBin;
  if (IsLong(bin)) {
    RowProfile profile = bins.profiles[row];
    bin = RowPlanner(layout, bin).PlanNumeric(profile, entries);
    bins.profiles[row].accumulator = profile.accumulator;
  }
  return bin;
}

// Turns the sizes of the rows into row pointers, and lists the long rows for the numeric phase.
__global__ void __launch_bounds__(kBlockSize)
    ScanAndBinKernel(const BlockLayout layout, const RowBins bins, int64_t* counts,
                     Progress* progress, Mailbox::Address host) {
  if (progress->report.outcome != SymbolicOutcome::kDone) {
    if (GridThread() == 0) host.Post(progress->report);
    return;
  }
  if (const int64_t bin = GridThread(); bin < kFirstTeamBin) {
    // Both phases use the same arrays, so the short rows stay as they were listed.
    bins.counters->listed[bin] = progress->symbolic_bins.listed[bin];
  }
  GridScan scan(&progress->scan, counts, bins.rows);
  if (progress->report.has_long_rows) {
    for (int64_t first = scan.begin(); first < scan.end(); first += kBlockSize) {
      const int64_t row = first + threadIdx.x;
      const int bin = NumericBin(layout, bins, row, row < scan.end() ? counts[row] : 0);
      bins.Append(IsLong(bin) ? bin : kNoBin, row);
    }
  }
  // The host can allocate the result while the row pointers are being written.
  scan.Finish([&](int64_t nnz) {
    Report report = progress->report;
    report.nnz = nnz;
    host.Post(report);
  });
}

// Lists the rows [begin, end), short and long, for the numeric phase.
__global__ void __launch_bounds__(kBlockSize)
    BinSlabKernel(const BlockLayout layout, const RowBins bins, const int64_t* row_pointers,
                  int32_t begin, int32_t end) {
  const int64_t row = begin + GridThread();
  const int32_t entries = row < end ? row_pointers[row + 1] - row_pointers[row] : 0;
  bins.Append(NumericBin(layout, bins, row, entries), row);
}

}  // namespace

SymbolicResult RunSymbolicPhase(const Device& device, const Product& product,
                                const SymbolicOptions& options, int64_t* row_pointers) {
  const ProductPattern pattern(product);
  const int64_t rows = pattern.tall_rows();
  if (rows == 0) {
    device.Zero(row_pointers, sizeof(int64_t));
    // No kernel runs that would read the pending findings, so the caller must wait for them.
    return {options.pending ? SymbolicOutcome::kOperandsUnfit : SymbolicOutcome::kDone};
  }

  // One allocation holds the Progress and then the three arrays of RowBins.
  constexpr int kBytesPerRow = sizeof(RowProfile) + RowBins::kArrays * sizeof(int32_t) + 1;
  const auto storage =
      Allocate<std::byte>(device.allocator(), sizeof(Progress) + rows * kBytesPerRow);
  auto* progress = reinterpret_cast<Progress*>(storage.get());
  auto* profiles = reinterpret_cast<RowProfile*>(progress + 1);
  auto* arrays = reinterpret_cast<int32_t*>(profiles + rows);
  auto* bins_for_work = reinterpret_cast<uint8_t*>(arrays + RowBins::kArrays * rows);
  const RowBins symbolic_bins{&progress->symbolic_bins, arrays, rows, bins_for_work, profiles};
  const RowBins numeric_bins{&progress->numeric_bins, arrays, rows, bins_for_work, profiles};
  int64_t* counts = row_pointers + 1;

  device.Zero(progress, sizeof(Progress));
  const RowAnalysis analysis(device, product);
  const BlockLayout layout(device, SymbolicPass::kSumBytes);
  Launch(device, RowAnalysisKernel, analysis.grid(), analysis, options.pending, layout,
         symbolic_bins, row_pointers, progress);
  RunPass(device, SymbolicPass{pattern, counts, progress, options}, symbolic_bins, layout);
  Mailbox mailbox(device, sizeof(Report));
  Launch(device, ScanAndBinKernel, GridScan::GridFor(rows),
         BlockLayout(device, SizeOfSum(product.a.dtype)), numeric_bins, counts, progress,
         mailbox.address());

  Report report;
  mailbox.Receive(&report);
  if (report.outcome != SymbolicOutcome::kDone) return {report.outcome};
  SymbolicResult symbolic{report.outcome,       report.nnz,   numeric_bins,
                          report.has_long_rows, std::nullopt, storage};
  if (report.hubs > 0) {
    symbolic.hubs.emplace(device, product, progress->hub_search.hubs, report.hubs, row_pointers);
    symbolic.nnz += symbolic.hubs->nnz();
  }
  return symbolic;
}

void BinSlab(const Device& device, DType dtype, const int64_t* row_pointers, int32_t begin,
             int32_t end, const RowBins& bins) {
  device.Zero(bins.counters, sizeof(BinCounters));
  Launch(device, BinSlabKernel, {CeilDiv<int64_t>(end - begin, kBlockSize)},
         BlockLayout(device, SizeOfSum(dtype)), bins, row_pointers, begin, end);
}

}  // namespace tf_csr_ops::cuda
