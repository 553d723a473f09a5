// SpMM on the GPU. This file chooses between gathering,
// scattering with atomics, and transposing S so that a scatter becomes a gather.
#include <algorithm>

#include "tf_csr_ops/cc/core/device/wide_sums.h"
#include "tf_csr_ops/cc/core/format/format.h"
#include "tf_csr_ops/cc/core/spmm/cuda/gather.cuh"
#include "tf_csr_ops/cc/core/spmm/cuda/scatter.cuh"
#include "tf_csr_ops/cc/core/spmm/scatter_as_gather.h"
#include "tf_csr_ops/cc/core/spmm/spmm.h"

namespace tf_csr_ops::cuda {
namespace {

// Whether to transpose S and gather, where atomics would do too.
template <typename T>
bool TransposingPays(const Links& links, const Shape& b, const Shape& result) {
  // On an H100, atomics fell a microsecond behind a gather for each 3.3 MB that they added. A
  // transposition took 55 microseconds, and as many again for each million entries.
  const double added_bytes = double{1} * links.nnz * links.repeats() * links.width * sizeof(Sum<T>);
  if (added_bytes / 3.3e6 < 55 + 55e-6 * links.nnz) return false;
  // Atomics need no scratch, so a program that has room for them must not run out of memory here.
  constexpr double kScratchPerEntry = 28 + sizeof(T), kAlwaysAffordable = 1 << 30;
  const double dense_bytes =
      (double{1} * b.tall_rows() + result.tall_rows()) * links.width * sizeof(T);
  return links.nnz * kScratchPerEntry <= std::max(dense_bytes, kAlwaysAffordable);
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
  if (!gathers && (options.deterministic ||
                   (only_transposes && TransposingPays<T>(links, b.shape, result.shape)))) {
    return ScatterAsGather(device, a, b, options, result);
  }
  VisitPackSize<T>(links.width, {from, to}, [&](auto pack_size) {
    constexpr int kPackSize = decltype(pack_size)::value;
    if (gathers) {
      return GatherRows<Semiring, T, kPackSize>(device, links, static_cast<const T*>(a.values),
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
