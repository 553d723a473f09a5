// SpMM on the GPU. This file chooses between gathering, from global memory or from slabs,
// scattering with atomics, and transposing S so that a scatter becomes a gather.
#include "tf_csr_ops/cc/core/device/wide_sums.h"
#include "tf_csr_ops/cc/core/format/format.h"
#include "tf_csr_ops/cc/core/spmm/cuda/gather.cuh"
#include "tf_csr_ops/cc/core/spmm/cuda/scatter.cuh"
#include "tf_csr_ops/cc/core/spmm/cuda/slab_gather.cuh"
#include "tf_csr_ops/cc/core/spmm/scatter_as_gather.h"
#include "tf_csr_ops/cc/core/spmm/spmm.h"

namespace tf_csr_ops::cuda {
namespace {

template <typename Semiring, typename T, int kPackSize>
void GatherAnyWay(const Device& device, const Links& links, const T* values, const T* c, T* r) {
  // Slabs are compiled only for what pruned weights need, since each kernel lengthens an install.
  if constexpr (kIsPlusTimes<Semiring> && !kIsComplex<T> && kPackSize > 1) {
    const SlabPlan plan = PlanSlabs<T>(device, links);
    if (plan.pays) return GatherFromSlabs(device, links, plan, values, c, r);
  }
  GatherRows<Semiring, T, kPackSize>(device, links, values, c, r);
}

// Whether transposing S and gathering should be faster than atomics. Both costs are in the bytes
// that atomics would have to add, to fall behind a gather by as much. On an H100, a transposition
// took 55 microseconds, and as many again for each million entries.
template <typename T>
bool TransposingPays(const Links& links) {
  constexpr double kFixedCost = 180e6, kCostOfEntry = 180;
  const double bytes_of_entry = double{1} * links.repeats() * links.width * sizeof(Sum<T>);
  return links.nnz * bytes_of_entry > kFixedCost + links.nnz * kCostOfEntry;
}

template <typename Semiring, typename T>
void SpmmAs(const Device& device, const UncheckedCsr& a, const DenseInput& b,
            const SpmmOptions& options, const DenseOutput& result) {
  const Links links = Links::OfSpmm(a, options.transpose_a, b.shape, result.shape);
  const auto* from = static_cast<const T*>(b.elements);
  auto* to = static_cast<T*>(result.elements);
  const int64_t size = int64_t{result.shape.tall_rows()} * links.width;
  const bool gathers = links.Gathers(options, result.shape);
  if (size == 0 || links.nnz == 0 || links.repeats() == 0) {
    if (kZeroesEmptyRows<Semiring>) return device.Zero(to, size * sizeof(T));
    return FillWithIdentity<Semiring>(device, to, size);
  }
  if (links.width * sizeof(T) > UINT32_MAX) {
    Reject("on a GPU, a row of a dense operand must be below 4 GiB, but b has shape ", b.shape);
  }
  // A sum over a batch keeps to atomics if it may, since S would have to be repeated as well.
  const int64_t members = int64_t{a.shape.members()} * links.repeats();
  const bool only_transposes = options.transpose_a && result.shape.members() == members;
  if (!gathers && (options.deterministic || (only_transposes && TransposingPays<T>(links)))) {
    return ScatterAsGather(device, a, b, options, result);
  }
  VisitPackSize<T>(links.width, {from, to}, [&](auto pack_size) {
    constexpr int kPackSize = decltype(pack_size)::value;
    if (gathers) {
      return GatherAnyWay<Semiring, T, kPackSize>(device, links, static_cast<const T*>(a.values),
                                                  from, to);
    }
    SumInto(device, to, size, [&](Sum<T>* sums) {
      ScatterRows<T, kPackSize>(device, a, links, options.transpose_a, from, sums);
    });
  });
}

}  // namespace

void Spmm(const Device& device, const UncheckedCsr& a, const DenseInput& b,
          const SpmmOptions& options, const DenseOutput& result) {
  VisitDType(a.dtype, [&](auto zero) {
    using T = decltype(zero);
    VisitSemiring<T>(options.semiring, [&](auto semiring) {
      SpmmAs<decltype(semiring), T>(device, a, b, options, result);
    });
  });
}

}  // namespace tf_csr_ops::cuda
