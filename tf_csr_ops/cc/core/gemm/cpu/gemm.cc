// Dense products on the CPU. A thread takes one tile of a result, and goes through the depth in
// steps. For each step it copies its part of both operands to scratch, where they are widened to
// Sum<T>, padded to whole registers and in cache. So the inner kernel has no edges to handle.
//
// The copy of b is stored in panels: runs of adjacent columns, as many as the inner kernel takes.
#include <algorithm>
#include <cstring>
#include <vector>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/device/cpu/device.h"
#include "tf_csr_ops/cc/core/device/cpu/scratch.h"
#include "tf_csr_ops/cc/core/device/cpu/simd.h"
#include "tf_csr_ops/cc/core/gemm/split_k.h"

namespace tf_csr_ops::cpu {
namespace {

// The size of a tile. A larger one copies each operand less often, but its sums and copies fit the
// cache less well, and there are fewer tiles to share among the threads.
constexpr int kTileRows = 96, kTileRowBytes = 1024;
// A deeper step loads and stores the sums less often, but a panel of b must stay in the first-level
// cache while all rows of the tile pass it.
constexpr int kStepDepth = 128;

// One thread's scratch, and the code that forms a tile with it in registers of kBytes.
template <typename T, int kBytes>
class TileWorker {
  using S = Sum<T>;
  using Register = SimdRegister<S, kBytes>;
  // The inner kernel keeps kRows x kRegisters registers of sums. More would do more with each load,
  // but leave no registers for the operands, of which complex numbers need more. AVX-512 has 32
  // registers, and the other instruction sets have 16.
  static constexpr int kRows = kIsComplex<S> ? 4 : 6, kRegisters = kBytes == 64 ? 4 : 2;
  static constexpr int kCols = kRegisters * Register::kSize;
  static constexpr int kTileCols = kTileRowBytes / sizeof(S);
  static_assert(kTileRows % kRows == 0 && kTileCols % kCols == 0);

 public:
  explicit TileWorker(const Allocator& allocator) : storage_(allocator) {}

  // Forms the given tile of a result, whose tiles are numbered row by row.
  void Run(const Gemm& gemm, GemmForm form, int64_t tile) {
    const int64_t across = CeilDiv<int64_t>(gemm.cols, kTileCols);
    const int64_t row = tile / across * kTileRows, col = tile % across * kTileCols;
    const int rows = std::min<int64_t>(kTileRows, gemm.rows - row);
    const int cols = std::min<int64_t>(kTileCols, gemm.cols - col);
    TF_CSR_ASSERT(rows > 0 && cols > 0);
    const int padded_rows = RoundUp(rows, kRows), padded_cols = RoundUp(cols, kCols);
    const int max_depth = std::min(gemm.depth, kStepDepth);
    S* b_copy = Reserve(max_depth * padded_cols + padded_rows * (padded_cols + kStepDepth));
    S* sums = b_copy + max_depth * padded_cols;
    S* a_copy = sums + padded_rows * padded_cols;
    const auto *a = static_cast<const T*>(gemm.a), *b = static_cast<const T*>(gemm.b);

    // A product of depth zero also takes one step, which sets its sums to zero.
    int64_t k = 0;
    do {
      const int depth = std::min<int64_t>(kStepDepth, gemm.depth - k);
      const bool transpose_a = form == GemmForm::kTransposeA;
      if (transpose_a) {
        CopyRows(a + k * gemm.a_stride + row, gemm.a_stride, depth, rows, a_copy, padded_rows);
      } else {
        CopyRows(a + row * gemm.a_stride + k, gemm.a_stride, rows, depth, a_copy, kStepDepth);
      }
      for (int j = 0; j < cols; j += kCols) {
        S* panel = b_copy + j * depth;
        const int panel_cols = std::min(kCols, cols - j);
        if (form == GemmForm::kTransposeB) {
          CopyTransposed(b + (col + j) * gemm.b_stride + k, gemm.b_stride, panel_cols, depth,
                         panel);
        } else {
          CopyRows(b + k * gemm.b_stride + col + j, gemm.b_stride, depth, panel_cols, panel, kCols);
        }
        for (int i = 0; i < rows; i += kRows) {
          S* c = sums + i * padded_cols + j;
          if (transpose_a) {
            AddProduct<1>(a_copy + i, padded_rows, panel, depth, k > 0, c, padded_cols);
          } else {
            AddProduct<kStepDepth>(a_copy + i * kStepDepth, 1, panel, depth, k > 0, c, padded_cols);
          }
        }
      }
    } while ((k += kStepDepth) < gemm.depth);

    const int64_t corner = row * gemm.cols + col;
    if (gemm.c_holds_sums) {
      CopyRows(sums, padded_cols, rows, cols, static_cast<S*>(gemm.c) + corner, gemm.cols);
    } else {
      CopyRows(sums, padded_cols, rows, cols, static_cast<T*>(gemm.c) + corner, gemm.cols);
    }
  }

 private:
  // Gives aligned scratch, without clearing it. So the padding holds whatever was there before,
  // which is harmless because it reaches only sums that are never copied out.
  S* Reserve(int count) {
    const auto start = reinterpret_cast<uintptr_t>(storage_.Reserve(count * sizeof(S) + kBytes));
    return reinterpret_cast<S*>(RoundUp<uintptr_t>(start, kBytes));
  }

  template <typename From, typename To>
  static void CopyRows(const From* from, int64_t from_stride, int rows, int cols, To* to,
                       int64_t to_stride) {
    for (int row = 0; row < rows; ++row, from += from_stride, to += to_stride) {
      int i = 0;
      for (; i + Register::kSize <= cols; i += Register::kSize) {
        Register::Load(from + i).Store(to + i);
      }
      for (; i < cols; ++i) to[i] = To(S(from[i]));
    }
  }

  // Each of the stored `rows` of a transposed b becomes a column of the panel.
  static void CopyTransposed(const T* from, int64_t stride, int rows, int depth, S* panel) {
    for (int row = 0; row < rows; ++row) {
      for (int k = 0; k < depth; ++k) panel[k * kCols + row] = S(from[row * stride + k]);
    }
  }

  // The inner kernel: multiplies kRows rows of a by one panel of b. It adds that to `c` if
  // `c_has_sums`, and otherwise overwrites `c`. Element (i, k) of a is at
  // a[i * kRowStride + k * depth_stride].
  template <int kRowStride>
  static void AddProduct(const S* a, int depth_stride, const S* panel, int depth, bool c_has_sums,
                         S* c, int c_stride) {
    Register sums[kRows][kRegisters];
    const auto for_each_sum = [&](auto visit) {
#pragma GCC unroll 8
      for (int i = 0; i < kRows; ++i) {
#pragma GCC unroll 4
        for (int j = 0; j < kRegisters; ++j) visit(sums[i][j], i, j * Register::kSize);
      }
    };
    if (c_has_sums) {
      for_each_sum(
          [&](Register& sum, int i, int j) { sum = Register::Load(c + i * c_stride + j); });
    }
    for (int k = 0; k < depth; ++k, a += depth_stride, panel += kCols) {
      for_each_sum([&](Register& sum, int i, int j) {
        sum.MultiplyAdd(a[i * kRowStride], Register::Load(panel + j));
      });
    }
    for_each_sum([&](Register& sum, int i, int j) { sum.Store(c + i * c_stride + j); });
  }

  Scratch<std::byte> storage_;
};

// Results that follow each other in memory, as those of segments do, are advised as one range,
// because each may be smaller than a huge page.
void PreferHugePagesFor(const GemmGroup& group) {
  std::byte *begin = nullptr, *end = nullptr;
  for (const Gemm& gemm : group.members) {
    if (gemm.c != end) {
      PreferHugePages(begin, end - begin);
      begin = end = static_cast<std::byte*>(gemm.c);
    }
    end += (gemm.c_holds_sums ? SizeOfSum : SizeOf)(group.dtype) * gemm.rows * gemm.cols;
  }
  PreferHugePages(begin, end - begin);
}

}  // namespace

GemmTile TileOf(const Device&, const GemmGroup& group) {
  return {kTileRows, static_cast<int32_t>(kTileRowBytes / SizeOfSum(group.dtype))};
}

// This is a constant, because it decides the order of the sums, which must not depend on the number
// of threads. More tiles would keep more threads busy, but cut more products into slices.
int64_t WantedTiles(const Device&) { return 128; }

void MultiplyTiles(const Device& device, const GemmGroup& group, GemmTile tile) {
  // The terms that count as a unit of work for Device::TaskCount. With more, a group would wait
  // longer for a second thread; with fewer, it would wake threads that it cannot keep busy.
  constexpr int kTermsPerUnit = 32;
  TF_CSR_ASSERT(tile.rows == kTileRows && tile.cols * SizeOfSum(group.dtype) == kTileRowBytes);
  std::vector<int64_t> ends;  // The number of tiles in each member and all before it.
  int64_t tiles = 0;
  double terms = 0;
  for (const Gemm& gemm : group.members) {
    ends.push_back(tiles += tile.CountIn(gemm));
    terms += (gemm.depth + 1.0) * gemm.rows * gemm.cols;  // The 1 is for writing the result.
  }
  PreferHugePagesFor(group);
  const int64_t tasks = std::min(tiles, device.TaskCount(terms / kTermsPerUnit));
  VisitDType(group.dtype, [&](auto zero) {
    VisitVectorBytes(device.vector_bytes(), [&](auto bytes) {
      using Worker = TileWorker<decltype(zero), bytes>;
      RunTasksWith(device, tasks, Worker(device.allocator()), [&](Worker& worker, int64_t task) {
        for (int64_t t = PartStart(tiles, task, tasks); t < PartStart(tiles, task + 1, tasks);
             ++t) {
          const size_t member = std::upper_bound(ends.begin(), ends.end(), t) - ends.begin();
          const int64_t index = t - (member > 0 ? ends[member - 1] : 0);
          Vectorized(bytes, [&] { worker.Run(group.members[member], group.form, index); });
        }
      });
    });
  });
}

}  // namespace tf_csr_ops::cpu

template void tf_csr_ops::MultiplyGroup(const cpu::Device&, const GemmGroup&);
