#include <algorithm>
#include <climits>

#include "tf_csr_ops/cc/core/cuda/row_pass.cuh"
#include "tf_csr_ops/cc/core/cuda/spgemm_count.cuh"

namespace tf_csr_ops::cuda {
namespace {

// All that the host needs to know, for one copy.
struct alignas(16) Report {
  TierSizes count_tiers, fill_tiers;
  int64_t nnz;
  bool operands_unfit;
};

// Each thread of the block adds its row to a tier, with one global atomic per tier and block.
__device__ void AppendRows(const TierLists& lists, Tier tier, int32_t row) {
  __shared__ int32_t starts[kTierCount];
  if (threadIdx.x < kTierCount) starts[threadIdx.x] = 0;
  __syncthreads();
  const int lane = threadIdx.x % kWarpSize;
  const unsigned peers = __match_any_sync(kAllLanes, tier);
  const int leader = __ffs(peers) - 1;
  int32_t index = lane == leader && tier != kNoTier ? atomicAdd(starts + tier, __popc(peers)) : 0;
  index = __shfl_sync(kAllLanes, index, leader) + __popc(peers & ((1u << lane) - 1));
  __syncthreads();
  if (threadIdx.x < kTierCount && starts[threadIdx.x] > 0) {
    starts[threadIdx.x] = atomicAdd(lists.sizes->rows + threadIdx.x, starts[threadIdx.x]);
  }
  __syncthreads();
  if (tier != kNoTier) lists.at(tier, starts[tier] + index) = row;
}

__device__ RowSummary SummarizeStrided(const ProductPattern& pattern, const RowFactors& row,
                                       int first, int stride) {
  RowSummary summary;
#pragma unroll 4
  for (int64_t e = row.a.begin + first; e < row.a.end; e += stride) {
    summary.Merge(pattern.Summarize(row, e));
  }
  return summary;
}

__device__ RowSummary MergeLanes(RowSummary summary, int lanes) {
  for (int step = 1; step < lanes; step *= 2) {
    summary.Merge({__shfl_xor_sync(kAllLanes, summary.products, step),
                   {__shfl_xor_sync(kAllLanes, summary.span.begin, step),
                    __shfl_xor_sync(kAllLanes, summary.span.end, step)}});
  }
  return summary;
}

// Every thread of the block gets the summary.
__device__ RowSummary SummarizeByBlock(const ProductPattern& pattern, const RowFactors& row) {
  constexpr int kWarps = kBlockSize / kWarpSize;
  __shared__ int64_t products[kWarps];
  __shared__ ColumnRange spans[kWarps];
  const RowSummary part =
      MergeLanes(SummarizeStrided(pattern, row, threadIdx.x, kBlockSize), kWarpSize);
  if (threadIdx.x % kWarpSize == 0) {
    products[threadIdx.x / kWarpSize] = part.products;
    spans[threadIdx.x / kWarpSize] = part.span;
  }
  __syncthreads();
  const RowSummary other{products[threadIdx.x % kWarps], spans[threadIdx.x % kWarps]};
  __syncthreads();
  return MergeLanes(other, kWarps);
}

// Summarises each row with `lanes` threads, or with the whole block if it is long.
__device__ RowSummary SummarizeRows(const ProductPattern& pattern, int32_t first_row,
                                    const RowFactors& row, int lanes) {
  constexpr int kMaxEntriesPerLane = 16;
  __shared__ int long_count;
  __shared__ int16_t long_rows[kBlockSize];
  if (threadIdx.x == 0) long_count = 0;
  __syncthreads();
  const int slot = threadIdx.x / lanes, lane = threadIdx.x % lanes;
  RowSummary summary;
  if (row.a.size() <= kMaxEntriesPerLane * lanes) {
    summary = SummarizeStrided(pattern, row, lane, lanes);
  } else if (lane == 0) {
    long_rows[atomicAdd(&long_count, 1)] = slot;
  }
  summary = MergeLanes(summary, lanes);
  __syncthreads();
  for (int i = 0; i < long_count; ++i) {
    const RowSummary whole = SummarizeByBlock(pattern, pattern.Factors(first_row + long_rows[i]));
    if (slot == long_rows[i]) summary = whole;
  }
  return summary;
}

// Profiles each row and lists it for counting, unless its count is plain already.
__global__ void __launch_bounds__(kBlockSize)
    SurveyKernel(const __grid_constant__ ProductPattern pattern, const Findings* pending, int lanes,
                 const TierPolicy policy, const TierLists lists, RowProfile* profiles,
                 int64_t* counts, Report* report) {
  const bool unfit = pending && (pending[0].faults || pending[0].disorder || pending[1].faults ||
                                 pending[1].disorder);
  if (GridThread() == 0) report->operands_unfit = unfit;
  const int32_t first_row = blockIdx.x * (kBlockSize / lanes);
  const int64_t row = int64_t{first_row} + threadIdx.x / lanes;
  const bool has_row = row < pattern.tall_rows();
  const RowFactors factors = has_row && !unfit ? pattern.Factors(row) : RowFactors{};
  const RowSummary summary = SummarizeRows(pattern, first_row, factors, lanes);

  Tier tier = kNoTier;
  if (has_row && threadIdx.x % lanes == 0) {
    const auto saturate = [](int64_t n) { return static_cast<int32_t>(min(n, int64_t{INT_MAX})); };
    const RowProfile profile{summary.span, saturate(summary.products),
                             saturate(summary.products + factors.a.size())};
    profiles[row] = profile;
    if (summary.products == 0 || factors.a.size() == 1) {
      counts[row] = summary.products;
    } else {
      tier = policy(profile, profile.max_entries());
    }
  }
  AppendRows(lists, tier, row);
}

// Enough lanes that each takes a few entries of an average row, or that the GPU is full.
int SurveyLanes(const Device& device, const Csr& a, int64_t rows) {
  constexpr int kEntriesPerLane = 6, kThreadsPerMultiprocessor = 2048;
  const int64_t wanted = std::max(a.nnz / a.shape.tall_rows() / kEntriesPerLane,
                                  device.multiprocessors() * kThreadsPerMultiprocessor / rows);
  int lanes = 1;
  while (lanes < std::min<int64_t>(wanted, kWarpSize)) lanes *= 2;
  return lanes;
}

struct CountPass {
  static constexpr int kSumBytes = 0;
  static constexpr bool deterministic = false;

  template <typename Accumulator>
  __device__ void Run(const RowTask& task, int32_t row) const {
    const int count = Accumulator::Count(view, task);
    if (row >= 0 && Accumulator::Team::rank() == 0) counts[row] = count;
  }

  ProductPattern view;
  int64_t* counts;
};

// Lists each row again, now by its true size and the room that sums take.
__global__ void __launch_bounds__(kBlockSize)
    ListForFillKernel(const int64_t* row_pointers, int32_t begin, int32_t end,
                      const TierPolicy policy, const TierLists lists, int64_t* nnz) {
  const int64_t row = begin + GridThread();
  Tier tier = kNoTier;
  if (row < end) {
    const int entries = row_pointers[row + 1] - row_pointers[row];
    if (entries > 0) tier = policy(lists.profiles[row], entries);
    if (nnz && row == begin) *nnz = row_pointers[end];
  }
  AppendRows(lists, tier, row);
}

void ListForFill(const Device& device, DType dtype, const int64_t* row_pointers, int32_t begin,
                 int32_t end, const TierLists& lists, int64_t* nnz) {
  Launch(device, ListForFillKernel, {CeilDiv<int64_t>(end - begin, kBlockSize)}, row_pointers,
         begin, end, TierPolicy(SizeOfSum(dtype)), lists, nnz);
}

}  // namespace

std::optional<CountedRows> CountRows(const Device& device, const Product& product,
                                     const Findings* pending, int64_t* row_pointers) {
  const ProductPattern pattern(product);
  const int64_t rows = pattern.tall_rows();
  device.Zero(row_pointers, sizeof(int64_t));
  if (rows == 0) return pending ? std::nullopt : std::optional(CountedRows{});

  const auto storage = Allocate<std::byte>(
      device.allocator(),
      sizeof(Report) + rows * (sizeof(RowProfile) + kTierCount * sizeof(int32_t)));
  auto* report = reinterpret_cast<Report*>(storage.get());
  auto* profiles = reinterpret_cast<RowProfile*>(report + 1);
  auto* listed_rows = reinterpret_cast<int32_t*>(profiles + rows);
  const TierLists count_lists{profiles, &report->count_tiers, listed_rows, rows};
  const TierLists fill_lists{profiles, &report->fill_tiers, listed_rows, rows};
  int64_t* counts = row_pointers + 1;

  device.Zero(report, sizeof(Report));
  const int lanes = SurveyLanes(device, product.a, rows);
  Launch(device, SurveyKernel, {CeilDiv<int64_t>(rows * lanes, kBlockSize)}, pattern, pending,
         lanes, TierPolicy(0), count_lists, profiles, counts, report);
  RunPass(device, CountPass{pattern, counts}, count_lists, nullptr);
  PrefixSum(device, counts, rows);
  ListForFill(device, product.a.dtype, row_pointers, 0, rows, fill_lists, &report->nnz);

  const Report outcome = ReadOnHost(device, report);
  if (outcome.operands_unfit) return std::nullopt;
  return CountedRows{outcome.nnz, outcome.fill_tiers, fill_lists, storage};
}

void ListOnly(const Device& device, DType dtype, const int64_t* row_pointers, int32_t begin,
              int32_t end, CountedRows& counted) {
  device.Zero(counted.lists.sizes, sizeof(TierSizes));
  ListForFill(device, dtype, row_pointers, begin, end, counted.lists, nullptr);
  counted.sizes = ReadOnHost(device, counted.lists.sizes);
}

}  // namespace tf_csr_ops::cuda
