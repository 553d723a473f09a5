// Select on the GPU, in two passes over each slab. The symbolic pass finds how many entries each
// row keeps, and the numeric pass finds which they are and copies them. In both, a warp takes a
// short row and a whole block takes a long one.
#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/device/cuda/launch.cuh"
#include "tf_csr_ops/cc/core/device/cuda/search.cuh"
#include "tf_csr_ops/cc/core/format/format.h"
#include "tf_csr_ops/cc/core/select/cuda/select.h"
#include "tf_csr_ops/cc/core/select/cuda/select_row.cuh"
#include "tf_csr_ops/cc/core/select/dense_product.h"

namespace tf_csr_ops::cuda {
namespace {

// A row with at least this many entries is long. With a higher limit, single warps would hold up
// the launch on longer rows. With a lower one, blocks would wait at barriers on rows too short for
// them, and more blocks would be launched to look for long rows.
constexpr int kLongRow = 2048;
// More threads in a block would finish a very long row sooner, but idle more on one that is barely
// long.
constexpr int kThreads = 256, kWarps = kThreads / kWarpSize;

// Either of the two passes over a slab.
template <typename T>
struct Pass {
  __device__ void Run(Team team, int32_t row, EntryRange entries, DigitCounts& digits) const {
    const T* values = static_cast<const T*>(slab.values) + entries.begin;
    const RowSelection<T> selection(team, values, entries.size());
    const int32_t top_k = limits[row];
    if (!kept_cols) {
      const int count = min(selection.CountAbove(floor), top_k);
      if (team.rank() == 0) kept_pointers[row + 1] = count;
      return;
    }
    const int64_t first = kept_pointers[row] - kept_pointers[slab.begin.row];
    const int count = kept_pointers[row + 1] - kept_pointers[row];
    if (count == 0) return;
    selection.ForEachKept(floor, count, count == top_k, digits, [&](int place, int index) {
      TF_CSR_ASSERT(place < count);
      kept_cols[first + place] = slab.cols[entries.begin + index];
      kept_values[first + place] = values[index];
    });
  }

  Slab slab;
  Key<T> floor;
  Selection::RowLimits limits;
  // The result's row pointers. The symbolic pass writes each row's size to the pointer after it,
  // and a prefix sum turns those into pointers before the numeric pass.
  int64_t* kept_pointers;
  // Where the numeric pass writes the slab's kept entries. They are null in the symbolic pass.
  int32_t* kept_cols;
  T* kept_values;
};

// The first `long_blocks` blocks take the long rows, which they find without a list. Each looks at
// one entry of the slab, and these entries are kLongRow apart, so every long row holds at least one
// of them. A long row belongs to the block that looks at its first such entry. In the remaining
// blocks, each warp has one row, and takes it if it is short.
template <typename T>
__global__ void __launch_bounds__(kThreads)
    SelectKernel(const __grid_constant__ Pass<T> pass, int64_t long_blocks) {
  __shared__ DigitCounts digits[kWarps];
  const Slab& slab = pass.slab;
  const auto entries_of = [&](int32_t row) {
    return EntryRange{slab.row_pointers[row], slab.row_pointers[row + 1]};
  };
  if (blockIdx.x < long_blocks) {
    const int64_t entry = slab.begin.entry + int64_t{blockIdx.x} * kLongRow;
    const int32_t row = WidePartitionPoint(slab.begin.row, slab.end.row - 1, [&](int32_t row) {
      return slab.row_pointers[row + 1] <= entry;
    });
    const EntryRange entries = entries_of(row);
    if (entries.size() >= kLongRow && entry - entries.begin < kLongRow) {
      pass.Run(Team(kWarps), row, entries, digits[0]);
    }
    return;
  }
  const int warp = threadIdx.x / kWarpSize;
  const int64_t row = slab.begin.row + (blockIdx.x - long_blocks) * kWarps + warp;
  if (row < slab.end.row && entries_of(row).size() < kLongRow) {
    pass.Run(Team(1), row, entries_of(row), digits[warp]);
  }
}

template <typename T>
void RunPass(const Device& device, const Pass<T>& pass) {
  const Slab& slab = pass.slab;
  const int64_t long_blocks = CeilDiv<int64_t>(slab.end.entry - slab.begin.entry, kLongRow);
  const int64_t short_blocks = CeilDiv<int64_t>(slab.end.row - slab.begin.row, kWarps);
  Launch(device, SelectKernel<T>, {long_blocks + short_blocks, kThreads}, pass, long_blocks);
}

}  // namespace

KeptRows::KeptRows(const Device& device, const Shape& shape, DType dtype,
                   const Selection& selection)
    : device_(device),
      shape_(shape),
      dtype_(dtype),
      selection_(selection),
      row_pointers_(Allocate<int64_t>(device.allocator(), shape.tall_rows() + int64_t{1})) {
  device.Zero(row_pointers_.get(), sizeof(int64_t));
}

KeptRows::KeptEntries KeptRows::AllocateEntries(int64_t nnz) const {
  return {nnz, Allocate<int32_t>(device_.allocator(), nnz),
          Allocate<std::byte>(device_.allocator(), nnz * SizeOf(dtype_))};
}

void KeptRows::SelectFrom(const Slab& slab) {
  TF_CSR_ASSERT(slab.begin.row == next_row_);
  next_row_ = slab.end.row;
  VisitRealDType(dtype_, [&](auto zero) {
    using T = decltype(zero);
    Pass<T> pass{slab, selection_.Floor<T>(), selection_.limits(), row_pointers_.get()};
    RunPass(device_, pass);
    // The sum starts from the pointer of the slab's first row, which the slab before it has set.
    PrefixSum(device_, row_pointers_.get() + slab.begin.row,
              slab.end.row - slab.begin.row + int64_t{1});
    const int64_t nnz = ReadOnHost(device_, row_pointers_.get() + slab.end.row) - nnz_;
    if (nnz == 0) return;
    if (!by_slab_.empty()) CheckRoomToKeep(device_, nnz_ + nnz, sizeof(T));
    const KeptEntries& kept = by_slab_.emplace_back(AllocateEntries(nnz));
    nnz_ += nnz;
    pass.kept_cols = kept.cols.get();
    pass.kept_values = reinterpret_cast<T*>(kept.values.get());
    RunPass(device_, pass);
  });
}

CanonicalCsr KeptRows::Finish() {
  TF_CSR_ASSERT(next_row_ == shape_.tall_rows());
  const auto as_matrix = [&](const KeptEntries& all) {
    return AssumeCanonical(
        device_, Csr::AssumeValid(shape_, dtype_, nnz_, row_pointers_, all.cols, all.values));
  };
  if (by_slab_.size() == 1) return as_matrix(by_slab_[0]);
  const KeptEntries all = AllocateEntries(nnz_);
  const size_t value_bytes = SizeOf(dtype_);
  int64_t start = 0;
  for (const KeptEntries& kept : by_slab_) {
    device_.Copy(all.cols.get() + start, kept.cols.get(), kept.nnz * sizeof(int32_t));
    device_.Copy(all.values.get() + start * value_bytes, kept.values.get(), kept.nnz * value_bytes);
    start += kept.nnz;
  }
  return as_matrix(all);
}

CanonicalCsr Select(const Device& device, const CanonicalCsr& m, const Selection& selection) {
  KeptRows kept(device, m.shape, m.dtype, selection);
  kept.SelectFrom(
      {m.row_pointers.get(), m.cols.get(), m.values.get(), {0, 0}, {m.shape.tall_rows(), m.nnz}});
  return kept.Finish();
}

}  // namespace tf_csr_ops::cuda

namespace tf_csr_ops {

template decltype(SelectedDenseProduct<cuda::Device>) SelectedDenseProduct<cuda::Device>;

}  // namespace tf_csr_ops
