// Dense products on the GPU, with one launch for all members of a group. A block takes one tile of
// one result, and goes through the depth in steps. While it multiplies the shared tiles of one
// step, those of the next steps are being copied from global memory.
#include <algorithm>
#include <type_traits>
#include <vector>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/device/cuda/launch.cuh"
#include "tf_csr_ops/cc/core/device/cuda/search.cuh"
#include "tf_csr_ops/cc/core/gemm/cuda/shared_tile.cuh"
#include "tf_csr_ops/cc/core/gemm/cuda/tile_sums.cuh"
#include "tf_csr_ops/cc/core/gemm/split_k.h"

namespace tf_csr_ops::cuda {
namespace {

// The variants of the kernel: on the ordinary cores or on the tensor cores, and there with narrow
// or wide tiles.
enum class Kind { kOnCores, kOnTensorCores, kWideOnTensorCores };

constexpr int kThreads = 4 * kWarpSize;  // Each warp takes a quarter of the tile.
// A wider tile forms more terms from each element that it loads. It also needs more registers and
// shared memory, and wastes more work beyond the edge of a result.
constexpr int kNarrowCols = 64, kWideCols = 128;
constexpr int kWideSharedBytes = 112 << 10;  // A GPU with less for one block gets narrow tiles.
// More blocks hide more of each other's waits, but leave each thread fewer registers for its sums.
constexpr int kUsualBlocksPerMultiprocessor = 4;

// A tile's height trades the same things as its width. Larger sums get fewer rows, to fit
// registers.
constexpr int TileRows(size_t sum_bytes) { return sum_bytes == 4 ? 128 : 64; }

template <typename T, Kind kKind>
struct GemmTuning {
  static constexpr bool kIsWide = kKind == Kind::kWideOnTensorCores;
  static constexpr int kRows = TileRows(sizeof(Sum<T>));
  static constexpr int kCols = kIsWide ? kWideCols : kNarrowCols;
  // The depth of a step. A deeper one needs fewer barriers, but more shared memory.
  static constexpr int kDepth = 128 / sizeof(T);
  // The steps that have shared tiles at one time. More start their copies further ahead, but need
  // more shared memory. Wide tiles have fewer other blocks to hide their waits.
  static constexpr int kBuffers = kIsWide ? 3 : 2;
  static constexpr int kBlocksPerMultiprocessor =
      kIsWide || sizeof(T) == 16 ? 2 : kUsualBlocksPerMultiprocessor;
};

struct TiledGemm {
  Gemm gemm;
  int64_t first_tile;  // The number of tiles, and so of blocks, of all members before it.
};

// The members of a group, as the argument of the kernel. A short list is part of the argument,
// which spares a copy to the GPU. An argument may have up to 4 KiB.
struct Members {
  static constexpr int kMaxShort = 4000 / sizeof(TiledGemm);

  // The member that a tile belongs to. Each list has its own call of Find, because nvcc 12.0 fails
  // on a pointer that may point to either.
  __device__ TiledGemm Of(int64_t tile) const {
    return long_list ? Find(long_list, tile) : Find(short_list, tile);
  }

  __device__ TiledGemm Find(const TiledGemm* list, int64_t tile) const {
    return list[WidePartitionPoint(0, count - 1,
                                   [&](int32_t i) { return list[i + 1].first_tile <= tile; })];
  }

  int32_t count;
  const TiledGemm* long_list;  // In global memory, or null if the members fit `short_list`.
  TiledGemm short_list[kMaxShort];
};
static_assert(sizeof(Members) <= 4096);

// The shared tiles of both operands for one step.
template <typename T, typename Tuning, GemmForm kForm>
struct SharedTiles {
  SharedTile<T, Tuning::kRows, Tuning::kDepth, kForm != GemmForm::kTransposeA> a;
  SharedTile<T, Tuning::kCols, Tuning::kDepth, kForm == GemmForm::kTransposeB> b;
};

template <typename T, GemmForm kForm, Kind kKind>
__global__ void __launch_bounds__(kThreads, GemmTuning<T, kKind>::kBlocksPerMultiprocessor)
    GemmKernel(const __grid_constant__ Members members) {
  using Tuning = GemmTuning<T, kKind>;
  constexpr int kRows = Tuning::kRows, kCols = Tuning::kCols, kDepth = Tuning::kDepth;
  constexpr int kBuffers = Tuning::kBuffers;
  constexpr bool kTransposeA = kForm == GemmForm::kTransposeA;
  constexpr bool kTransposeB = kForm == GemmForm::kTransposeB;
  extern __shared__ __align__(16) std::byte shared[];
  auto* buffers = reinterpret_cast<SharedTiles<T, Tuning, kForm>*>(shared);

  const TiledGemm member = members.Of(blockIdx.x);
  const Gemm gemm = member.gemm;
  const uint32_t tile = blockIdx.x - member.first_tile;
  const uint32_t across = CeilDiv<uint32_t>(gemm.cols, kCols);
  const int32_t row = tile / across * kRows, col = tile % across * kCols;
  TF_CSR_ASSERT(row < gemm.rows && col < gemm.cols);
  const GemmOperand<T> a{
      static_cast<const T*>(gemm.a) + int64_t{row} * (kTransposeA ? 1 : gemm.a_stride),
      gemm.a_stride, gemm.rows - row, gemm.depth};
  const GemmOperand<T> b{
      static_cast<const T*>(gemm.b) + int64_t{col} * (kTransposeB ? gemm.b_stride : 1),
      gemm.b_stride, gemm.cols - col, gemm.depth};

  const int steps = CeilDiv<uint32_t>(gemm.depth, kDepth), warp = threadIdx.x / kWarpSize;
  TileSums<Sum<T>, kRows / 2, kCols / 2> sums(warp / 2 * kRows / 2, warp % 2 * kCols / 2);
  // Each round starts to copy step `fetched`, and multiplies the step that is kBuffers - 1 behind
  // it. After the barrier, that step has arrived for all threads, and all have finished with the
  // buffer that is about to be overwritten.
  for (int fetched = 0; fetched < steps + kBuffers - 1; ++fetched) {
    __pipeline_wait_prior(kBuffers - 2);
    __syncthreads();
    if (fetched < steps) {
      buffers[fetched % kBuffers].a.template Fetch<kThreads>(a, fetched * kDepth);
      buffers[fetched % kBuffers].b.template Fetch<kThreads>(b, fetched * kDepth);
    }
    __pipeline_commit();
    if (fetched < kBuffers - 1) continue;
    const int ready = (fetched + 1) % kBuffers;
    if constexpr (kKind != Kind::kOnCores) {
      sums.template AddOnTensorCores<kDepth>(buffers[ready].a, buffers[ready].b);
    } else {
      sums.template Add<kDepth>(buffers[ready].a, buffers[ready].b);
    }
  }

  const int64_t corner = int64_t{row} * gemm.cols + col;
  if (std::is_same_v<T, Sum<T>> || gemm.c_holds_sums) {
    sums.Store(static_cast<Sum<T>*>(gemm.c) + corner, gemm.cols, a.extent, b.extent);
  } else {
    sums.Store(static_cast<T*>(gemm.c) + corner, gemm.cols, a.extent, b.extent);
  }
}

template <typename T, GemmForm kForm, Kind kKind>
void LaunchGemms(const Device& device, const Members& members, int64_t tiles) {
  using Tuning = GemmTuning<T, kKind>;
  constexpr int kSharedBytes = Tuning::kBuffers * sizeof(SharedTiles<T, Tuning, kForm>);
  static_assert(kSharedBytes <= (Tuning::kIsWide ? kWideSharedBytes : 64 << 10));
  Launch(device, GemmKernel<T, kForm, kKind>, {tiles, kThreads, kSharedBytes}, members);
}

template <typename T, Kind kKind>
auto LauncherFor(GemmForm form) {
  if (form == GemmForm::kTransposeA) return LaunchGemms<T, GemmForm::kTransposeA, kKind>;
  if (form == GemmForm::kTransposeB) return LaunchGemms<T, GemmForm::kTransposeB, kKind>;
  return LaunchGemms<T, GemmForm::kPlain, kKind>;
}

// The tensor cores take TF32, which holds both 16-bit types exactly but rounds float32.
bool SuitsTensorCores(const GemmGroup& group) {
  return SizeOf(group.dtype) == 2 || (group.dtype == DType::kFloat32 && group.allow_tf32);
}

}  // namespace

GemmTile TileOf(const Device& device, const GemmGroup& group) {
  // Wide tiles may cover this many times the area that narrow ones would. With a higher bound they
  // would do more useless work beyond the edges; with a lower one, fewer groups would get their
  // speed.
  constexpr double kMaxWaste = 1.2;
  const int32_t rows = TileRows(SizeOfSum(group.dtype));
  const GemmTile narrow{rows, kNarrowCols}, wide{rows, kWideCols};
  if (!SuitsTensorCores(group) || device.max_shared_bytes() < kWideSharedBytes) return narrow;
  int64_t narrow_cols = 0, wide_cols = 0;
  for (const Gemm& gemm : group.members) {
    narrow_cols += narrow.CountIn(gemm) * narrow.cols;
    wide_cols += wide.CountIn(gemm) * wide.cols;
  }
  return wide_cols <= kMaxWaste * narrow_cols ? wide : narrow;
}

int64_t WantedTiles(const Device& device) {
  return device.multiprocessors() * kUsualBlocksPerMultiprocessor;
}

void MultiplyTiles(const Device& device, const GemmGroup& group, GemmTile tile) {
  TF_CSR_ASSERT(tile.rows == TileRows(SizeOfSum(group.dtype)));
  TF_CSR_ASSERT(tile.cols == kNarrowCols || (tile.cols == kWideCols && SuitsTensorCores(group)));
  std::vector<TiledGemm> list;
  int64_t tiles = 0;
  for (const Gemm& gemm : group.members) {
    TF_CSR_ASSERT(tile.CountIn(gemm) > 0);
    list.push_back({gemm, tiles});
    tiles += tile.CountIn(gemm);
  }
  const bool is_short = list.size() <= Members::kMaxShort;
  const Array<const TiledGemm> long_list = is_short ? nullptr : OnDevice(device, list);
  Members members{static_cast<int32_t>(list.size()), long_list.get()};
  if (is_short) std::copy(list.begin(), list.end(), members.short_list);
  const auto launch = VisitDType(group.dtype, [&](auto zero) {
    using T = decltype(zero);
    if constexpr (sizeof(Sum<T>) > 4) {
      return LauncherFor<T, Kind::kOnCores>(group.form);
    } else {
      if constexpr (sizeof(T) == 4) {
        if (!SuitsTensorCores(group)) return LauncherFor<T, Kind::kOnCores>(group.form);
      }
      return tile.cols == kWideCols ? LauncherFor<T, Kind::kWideOnTensorCores>(group.form)
                                    : LauncherFor<T, Kind::kOnTensorCores>(group.form);
    }
  });
  launch(device, members, tiles);
}

}  // namespace tf_csr_ops::cuda

template void tf_csr_ops::MultiplyGroup(const cuda::Device&, const GemmGroup&);
