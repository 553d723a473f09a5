// A thread takes one tile of a result. It copies blocks of both operands to scratch, where they are
// widened, padded and in cache, so the inner kernel has one form and no edges.
#include <algorithm>
#include <cstring>
#include <vector>

#include "tf_csr_ops/cc/core/device/cpu/device.h"
#include "tf_csr_ops/cc/core/device/cpu/scratch.h"
#include "tf_csr_ops/cc/core/device/cpu/simd.h"
#include "tf_csr_ops/cc/core/gemm/split_k.h"

namespace tf_csr_ops::cpu {
namespace {

constexpr int kTileRows = 96, kTileRowBytes = 1024, kBlockDepth = 128;

template <typename T, int kBytes>
class TileWorker {
  using S = Sum<T>;
  using Register = Lanes<S, kBytes>;
  // The inner kernel keeps kRows x kRegisters of sums in registers.
  static constexpr int kRows = kIsComplex<S> ? 4 : 6, kRegisters = kBytes == 64 ? 4 : 2;
  static constexpr int kCols = kRegisters * Register::kSize;
  static constexpr int kTileCols = kTileRowBytes / sizeof(S);
  static_assert(kTileRows % kRows == 0 && kTileCols % kCols == 0);

 public:
  explicit TileWorker(const Allocator& allocator) : storage_(allocator) {}

  void Run(const Gemm& gemm, GemmForm form, int64_t tile) {
    const int64_t across = CeilDiv<int64_t>(gemm.cols, kTileCols);
    const int64_t row = tile / across * kTileRows, col = tile % across * kTileCols;
    const int rows = std::min<int64_t>(kTileRows, gemm.rows - row);
    const int cols = std::min<int64_t>(kTileCols, gemm.cols - col);
    const int padded_rows = RoundUp(rows, kRows), padded_cols = RoundUp(cols, kCols);
    const int max_depth = std::min(gemm.depth, kBlockDepth);
    S* b_block = Reserve(max_depth * padded_cols + padded_rows * (padded_cols + kBlockDepth));
    S* sums = b_block + max_depth * padded_cols;
    S* a_block = sums + padded_rows * padded_cols;
    const auto *a = static_cast<const T*>(gemm.a), *b = static_cast<const T*>(gemm.b);

    int64_t k = 0;
    do {
      const int depth = std::min<int64_t>(kBlockDepth, gemm.depth - k);
      const bool transpose_a = form == GemmForm::kTransposeA;
      if (transpose_a) {
        CopyRows(a + k * gemm.a_stride + row, gemm.a_stride, depth, rows, a_block, padded_rows);
      } else {
        CopyRows(a + row * gemm.a_stride + k, gemm.a_stride, rows, depth, a_block, kBlockDepth);
      }
      for (int j = 0; j < cols; j += kCols) {
        S* strip = b_block + j * depth;
        const int strip_cols = std::min(kCols, cols - j);
        if (form == GemmForm::kTransposeB) {
          CopyTransposed(b + (col + j) * gemm.b_stride + k, gemm.b_stride, strip_cols, depth,
                         strip);
        } else {
          CopyRows(b + k * gemm.b_stride + col + j, gemm.b_stride, depth, strip_cols, strip, kCols);
        }
        for (int i = 0; i < rows; i += kRows) {
          S* c = sums + i * padded_cols + j;
          if (transpose_a) {
            AddProduct<1>(a_block + i, padded_rows, strip, depth, k > 0, c, padded_cols);
          } else {
            AddProduct<kBlockDepth>(a_block + i * kBlockDepth, 1, strip, depth, k > 0, c,
                                    padded_cols);
          }
        }
      }
    } while ((k += kBlockDepth) < gemm.depth);

    const int64_t corner = row * gemm.cols + col;
    if (gemm.c_holds_sums) {
      CopyRows(sums, padded_cols, rows, cols, static_cast<S*>(gemm.c) + corner, gemm.cols);
    } else {
      CopyRows(sums, padded_cols, rows, cols, static_cast<T*>(gemm.c) + corner, gemm.cols);
    }
  }

 private:
  // Padding keeps what earlier blocks left there. It reaches only sums that are never copied out.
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

  static void CopyTransposed(const T* from, int64_t stride, int rows, int depth, S* strip) {
    for (int row = 0; row < rows; ++row) {
      for (int k = 0; k < depth; ++k) strip[k * kCols + row] = S(from[row * stride + k]);
    }
  }

  template <int kRowStep>
  static void AddProduct(const S* a, int depth_step, const S* strip, int depth, bool c_has_sums,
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
    for (int k = 0; k < depth; ++k, a += depth_step, strip += kCols) {
      for_each_sum([&](Register& sum, int i, int j) {
        sum.AddProduct(a[i * kRowStep], Register::Load(strip + j));
      });
    }
    for_each_sum([&](Register& sum, int i, int j) { sum.Store(c + i * c_stride + j); });
  }

  Scratch<std::byte> storage_;
};

// Results that follow each other, as those of segments do, are taken together.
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

// Not from the number of threads, on which the order of a sum must not depend.
int64_t WantedTiles(const Device&) { return 128; }

void MultiplyTiles(const Device& device, const GemmGroup& group, GemmTile tile) {
  constexpr int kProductsPerUnit = 32;
  std::vector<int64_t> ends;  // Of each member's tiles.
  int64_t tiles = 0;
  double products = 0;
  for (const Gemm& gemm : group.members) {
    ends.push_back(tiles += tile.CountIn(gemm));
    products += (gemm.depth + 1.0) * gemm.rows * gemm.cols;
  }
  PreferHugePagesFor(group);
  const int64_t tasks = std::min(tiles, device.TaskCount(products / kProductsPerUnit));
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
