// Softmax, written once for both devices: the maxima, the weights, their totals, and the shares.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/attention/attention.h"
#include "tf_csr_ops/cc/core/attention/exp.h"
#include "tf_csr_ops/cc/core/format/dense.h"

namespace tf_csr_ops {

template <typename T, typename Device>
void SoftmaxAs(const Device& device, const Csr& m, const DenseLayout layout, T* shares) {
  using S = Sum<T>;
  const CsrView<T> scores(m);
  const auto maxima_storage = Allocate<T>(device.allocator(), layout.size());
  const auto totals_storage = Allocate<S>(device.allocator(), layout.size());
  const auto weights_storage = Allocate<S>(device.allocator(), m.nnz);
  T* maxima = maxima_storage.get();
  S *totals = totals_storage.get(), *weights = weights_storage.get();

  ReduceAs<MaxTimes>(device, m, layout, maxima);
  ForEachEntry(device, m, [=] TF_CSR_DEVICE(int32_t tall_row, int64_t entry) {
    const S largest(maxima[layout.Offset(tall_row, scores.cols[entry])]);
    weights[entry] = S(scores.values[entry]) - (largest < kLowestScore<S> ? 0 : largest);
  });
  // A loop of its own, so that the CPU can vectorise it.
  ForEach(device, m.nnz,
          [=] TF_CSR_DEVICE(int64_t entry) { weights[entry] = ExpOfNonPositive(weights[entry]); });

  Csr weighted = m.WithValues(weights_storage);
  if (sizeof(T) != sizeof(S)) weighted.dtype = DType::kFloat32;
  ReduceAs<PlusTimes>(device, weighted, layout, totals);
  ForEachEntry(device, m, [=] TF_CSR_DEVICE(int32_t tall_row, int64_t entry) {
    const S total = totals[layout.Offset(tall_row, scores.cols[entry])];
    shares[entry] = T(total == 0 ? 0 : weights[entry] / total);
  });
}

template <typename Device>
void Softmax(const Device& device, const CanonicalCsr& m, const Dims& dims, void* values) {
  if (m.nnz == 0) return;
  VisitRealDType(m.dtype, [&](auto zero) {
    SoftmaxAs(device, m, DenseLayout(dims, m.shape), static_cast<decltype(zero)*>(values));
  });
}

}  // namespace tf_csr_ops
