// A dot product for each entry of the mask, by one group of lanes, in a fixed order.
#include "tf_csr_ops/cc/core/device/cuda/launch.cuh"
#include "tf_csr_ops/cc/core/device/cuda/packs.cuh"
#include "tf_csr_ops/cc/core/spmm/cuda/lane_links.cuh"
#include "tf_csr_ops/cc/core/spmm/cuda/poison.cuh"
#include "tf_csr_ops/cc/core/spmm/spmm.h"

namespace tf_csr_ops::cuda {
namespace {

constexpr int kBatch = 4;  // Dot products that a group has under way together.
constexpr int kThreads = 128;

// The first `group_entries` lanes of each group each own an entry.
template <typename T, int kPackSize>
__global__ void __launch_bounds__(kThreads)
    DotsKernel(const __grid_constant__ Links links, RowFinder row_of, LaneGroups groups,
               int group_entries, const T* __restrict__ r, const T* __restrict__ c, T* values) {
  using S = Sum<T>;
  using Elements = Pack<T, kPackSize>;
  const int64_t first = GridThread() / kWarpSize * groups.count() * group_entries;
  if (first >= links.nnz) return;
  const int64_t my_index = first + groups.index() * group_entries + groups.rank();
  const LinkedEntry mine(links, row_of, min(my_index, links.nnz - 1));

  S total = mine.is_sound ? S{} : Poison<S>();
  for (int32_t repeat = 0; repeat < links.repeats(); ++repeat) {
    const Link my_link = mine.In(links, repeat);
    for (int batch = 0; batch < group_entries; batch += kBatch) {
      const T *r_rows[kBatch], *c_rows[kBatch];
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        const Link link = ShuffleFrom(my_link, groups.FirstLaneOf(Lane()) + batch + i);
        r_rows[i] = r + int64_t{link.r} * links.width;
        c_rows[i] = c + int64_t{link.c} * links.width;
      }
      Pack<S, kBatch> dots{};
      for (uint32_t k = groups.rank() * kPackSize; k < links.width;
           k += groups.lanes() * kPackSize) {
#pragma unroll
        for (int i = 0; i < kBatch; ++i) {
          const Elements x = Elements::Load(r_rows[i] + k), y = Elements::Load(c_rows[i] + k);
#pragma unroll
          for (int j = 0; j < kPackSize; ++j) {
            dots.elements[i] += S(x.elements[j]) * S(y.elements[j]);
          }
        }
      }
      dots = GroupReduce(dots, groups.lanes(), [](auto sum, auto other) { return sum += other; });
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        if (groups.rank() == batch + i) total += dots.elements[i];
      }
    }
  }
  if (groups.rank() < group_entries && my_index < links.nnz) values[my_index] = T(total);
}

template <typename T, int kPackSize>
void WriteDots(const Device& device, const UncheckedCsr& mask, const Links& links, const T* r,
               const T* c, T* values) {
  constexpr int kMinEntriesPerMultiprocessor = 128, kUsualLanes = 8;
  // A mask too small to fill the GPU gets wider groups, with fewer entries each.
  const bool is_small =
      links.nnz < int64_t{device.multiprocessors()} * kMinEntriesPerMultiprocessor;
  const LaneGroups groups(links.width / kPackSize, kBatch, is_small ? kWarpSize : kUsualLanes);
  const int group_entries = is_small ? kBatch : groups.lanes();
  const int64_t threads = CeilDiv<int64_t>(links.nnz, group_entries) * groups.lanes();
  const LinkRows rows(device, mask);
  Launch(device, DotsKernel<T, kPackSize>, {CeilDiv<int64_t>(threads, kThreads), kThreads}, links,
         rows.finder(), groups, group_entries, r, c, values);
}

}  // namespace

void Sddmm(const Device& device, const UncheckedCsr& mask, const DenseInput& r, const DenseInput& c,
           void* values) {
  const Links links(mask, r.shape, c.shape);
  if (links.nnz == 0) return;
  VisitDType(mask.dtype, [&](auto zero) {
    using T = decltype(zero);
    VisitPackSize<T>(links.width, {r.elements, c.elements}, [&](auto pack_size) {
      WriteDots<T, decltype(pack_size)::value>(
          device, mask, links, static_cast<const T*>(r.elements), static_cast<const T*>(c.elements),
          static_cast<T*>(values));
    });
  });
}

}  // namespace tf_csr_ops::cuda
