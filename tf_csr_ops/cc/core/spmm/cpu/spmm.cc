// SpMM on the CPU. This file chooses between gathering, scattering a vector or narrow rows, and
// transposing S so that a scatter becomes a gather.
#include "tf_csr_ops/cc/core/spmm/spmm.h"

#include "tf_csr_ops/cc/core/device/wide_sums.h"
#include "tf_csr_ops/cc/core/format/format.h"
#include "tf_csr_ops/cc/core/spmm/cpu/gather.h"
#include "tf_csr_ops/cc/core/spmm/cpu/scatter.h"
#include "tf_csr_ops/cc/core/spmm/cpu/spmv.h"
#include "tf_csr_ops/cc/core/spmm/scatter_as_gather.h"

namespace tf_csr_ops::cpu {
namespace {

template <typename Semiring, typename T>
void SpmmAs(const Device& device, const UncheckedCsr& a, const DenseInput& b,
            const SpmmOptions& options, const DenseOutput& result) {
  const CheckedLinks links(Links::OfSpmm(a, options.transpose_a, b.shape, result.shape), a);
  const auto* values = static_cast<const T*>(a.values);
  const auto* from = static_cast<const T*>(b.elements);
  auto* to = static_cast<T*>(result.elements);
  const int64_t size = int64_t{result.shape.tall_rows()} * links.width;
  const bool gathers = links.Gathers(options, result.shape);
  if (size == 0 || links.nnz == 0 || links.repeats() == 0) {
    if (kZeroesEmptyRows<Semiring>) return device.Zero(to, size * sizeof(T));
    return FillWithIdentity<Semiring>(device, to, size);
  }
  if (gathers) {
    PreferHugePages(to, size * sizeof(T));
    return GatherRows<Semiring>(device, links, values, from, to);
  }
  if (links.width == 1) {
    return SumInto(device, to, size, [&](Sum<T>* sums) {
      ScatterElements(links, values, options.transpose_a, from, sums);
    });
  }
  if (options.transpose_a && links.width * int64_t{sizeof(Sum<T>)} <= kMaxScatteredRowBytes) {
    return WriteSums(device, to, size, [&](Sum<T>* sums) {
      ScatterRows(device, links, values, from, sums, result.shape.tall_rows());
    });
  }
  ScatterAsGather(device, a, b, options, result);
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

}  // namespace tf_csr_ops::cpu
