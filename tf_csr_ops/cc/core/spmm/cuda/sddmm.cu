// SDDMM on the GPU: for each entry of the mask, the dot product of the two rows that it links. One
// group of lanes forms each, in a fixed order.
#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/device/cuda/launch.cuh"
#include "tf_csr_ops/cc/core/device/cuda/packs.cuh"
#include "tf_csr_ops/cc/core/spmm/cuda/lane_links.cuh"
#include "tf_csr_ops/cc/core/spmm/cuda/poison.cuh"
#include "tf_csr_ops/cc/core/spmm/spmm.h"

namespace tf_csr_ops::cuda {
namespace {

// A group forms this many dot products at a time. More hide more of the memory's latency, but need
// more registers, and more lanes in the smallest group.
constexpr int kInFlight = 4;
// A larger block holds its registers until its slowest warp is done, and smaller ones take longer
// to schedule.
constexpr int kThreads = 128;

// A group takes `group_entries` consecutive entries. Each belongs to one of its first lanes, which
// looks up the link, keeps the total over all repeats and writes it. All lanes share the
// multiplying.
template <typename T, int kPackSize>
__global__ void __launch_bounds__(kThreads)
    DotsKernel(const __grid_constant__ Links links, LinkRowFinder row_of, LaneGroups groups,
               int group_entries, const T* __restrict__ r, const T* __restrict__ c, T* values) {
  using S = Sum<T>;
  using Elements = Pack<T, kPackSize>;
  const int64_t first = GridThread() / kWarpSize * groups.count() * group_entries;
  if (first >= links.nnz) return;
  const int64_t my_index = first + groups.index() * group_entries + groups.rank();
  const LinkedEntry mine(links, row_of, min(my_index, links.nnz - 1));

  S total = mine.is_in_bounds ? S{} : Poison<S>();
  for (int32_t repeat = 0; repeat < links.repeats(); ++repeat) {
    const Link my_link = mine.In(links, repeat);
    for (int first_rank = 0; first_rank < group_entries; first_rank += kInFlight) {
      const T *r_rows[kInFlight], *c_rows[kInFlight];
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        const Link link = ShuffleFrom(my_link, groups.FirstLaneOf(Lane()) + first_rank + i);
        r_rows[i] = r + int64_t{link.r} * links.width;
        c_rows[i] = c + int64_t{link.c} * links.width;
      }
      Pack<S, kInFlight> dots{};
      for (uint32_t k = groups.rank() * kPackSize; k < links.width;
           k += groups.lanes() * kPackSize) {
#pragma unroll
        for (int i = 0; i < kInFlight; ++i) {
          const Elements x = Elements::Load(r_rows[i] + k), y = Elements::Load(c_rows[i] + k);
#pragma unroll
          for (int j = 0; j < kPackSize; ++j) {
            dots.elements[i] += S(x.elements[j]) * S(y.elements[j]);
          }
        }
      }
      dots = GroupReduce(dots, groups.lanes(), [](auto sum, auto other) { return sum += other; });
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        if (groups.rank() == first_rank + i) total += dots.elements[i];
      }
    }
  }
  if (groups.rank() < group_entries && my_index < links.nnz) values[my_index] = T(total);
}

template <typename T, int kPackSize>
void WriteDots(const Device& device, const UncheckedCsr& mask, const Links& links, const T* r,
               const T* c, T* values) {
  // The most lanes that a group usually has. More would spend more shuffles on each dot product,
  // and fewer would read a row in shorter runs.
  constexpr int kUsualLanes = 8;
  // A mask with fewer entries than this gets wider groups, with fewer entries each. A higher bound
  // would make more masks pay for the shuffles, and a lower one would leave more of the GPU idle.
  constexpr int kMinEntriesPerMultiprocessor = 128;
  const bool is_small =
      links.nnz < int64_t{device.multiprocessors()} * kMinEntriesPerMultiprocessor;
  const LaneGroups groups(links.width / kPackSize, kInFlight, is_small ? kWarpSize : kUsualLanes);
  const int group_entries = is_small ? kInFlight : groups.lanes();
  TF_CSR_ASSERT(group_entries % kInFlight == 0 && group_entries <= groups.lanes());
  TF_CSR_ASSERT(links.width % kPackSize == 0);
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
