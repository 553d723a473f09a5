// LargestEntries, written once for both devices. It finds the maxima, and then each entry that
// equals its maximum offers its position.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/device/wide_sums.h"
#include "tf_csr_ops/cc/core/format/dense.h"
#include "tf_csr_ops/cc/core/winners/is_winner.h"
#include "tf_csr_ops/cc/core/winners/winners.h"

namespace tf_csr_ops {

template <typename T, typename Device>
void LargestEntriesAs(const Device& device, const Csr& m, const DenseLayout layout,
                      int32_t* positions) {
  const auto storage = Allocate<T>(device.allocator(), layout.size());
  T* maxima = storage.get();
  ReduceAs<MaxTimes>(device, m, layout, maxima);
  Fill(device, positions, layout.size(), kNoWinner);
  const CsrView<T> view(m);
  ForEachEntry(device, m, [=] TF_CSR_DEVICE(int32_t tall_row, int64_t entry) {
    const int64_t element = layout.Offset(tall_row, view.cols[entry]);
    if (IsWinner(view.values[entry], maxima[element])) AtomicMin(positions + element, entry);
  });
}

template <typename Device>
void LargestEntries(const Device& device, const CanonicalCsr& m, const Dims& dims,
                    int32_t* positions) {
  VisitFloatOrDouble(m.dtype, [&](auto zero) {
    LargestEntriesAs<decltype(zero)>(device, m, DenseLayout(dims, m.shape), positions);
  });
}

}  // namespace tf_csr_ops
