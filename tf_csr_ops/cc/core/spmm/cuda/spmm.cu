#include "tf_csr_ops/cc/core/device/wide_sums.h"
#include "tf_csr_ops/cc/core/format/format.h"
#include "tf_csr_ops/cc/core/spmm/cuda/gather.cuh"
#include "tf_csr_ops/cc/core/spmm/cuda/scatter.cuh"
#include "tf_csr_ops/cc/core/spmm/scatter_as_gather.h"
#include "tf_csr_ops/cc/core/spmm/spmm.h"

namespace tf_csr_ops::cuda {

void Spmm(const Device& device, const UncheckedCsr& a, const DenseInput& b,
          const SpmmOptions& options, const DenseOutput& result) {
  const Links links = Links::OfSpmm(a, options.transpose_a, b.shape, result.shape);
  const int64_t size = int64_t{result.shape.tall_rows()} * links.width;
  if (size == 0 || links.nnz == 0 || links.repeats() == 0) {
    return device.Zero(result.elements, size * SizeOf(a.dtype));
  }
  if (links.width * SizeOf(a.dtype) > UINT32_MAX) {
    Reject("on a GPU, a row of a dense operand must be below 4 GiB, but b has shape ", b.shape);
  }
  const bool gathers = !options.transpose_a && links.IsUnshared(result.shape);
  if (!gathers && options.deterministic) {
    return ScatterAsGather(device, a, options.transpose_a, b, result);
  }
  VisitPacks(a.dtype, links.width, {b.elements, result.elements}, [&](auto zero, auto pack) {
    using T = decltype(zero);
    constexpr int kPackSize = decltype(pack)::value;
    const auto* from = static_cast<const T*>(b.elements);
    auto* to = static_cast<T*>(result.elements);
    if (gathers) {
      return GatherRows<T, kPackSize>(device, links, static_cast<const T*>(a.values), from, to);
    }
    SumInto(device, to, size, [&](Sum<T>* sums) {
      ScatterRows<T, kPackSize>(device, a, links, options.transpose_a, from, sums);
    });
  });
}

}  // namespace tf_csr_ops::cuda
