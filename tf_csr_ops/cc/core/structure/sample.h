// One matrix's values on another's pattern. Each entry of the pattern searches the matrix's row.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/structure/structure.h"

namespace tf_csr_ops {

template <typename T, typename Device>
void SampleAs(const Device& device, const CanonicalCsr& m, const Csr& pattern, T* values) {
  const Pairing pairing(pattern.shape, m.shape, m.shape);
  const CsrView<T> from(m);
  const int32_t* cols = pattern.cols.get();
  const int32_t rows = m.shape.rows();
  ForEachEntry(device, pattern, [=] TF_CSR_DEVICE(int32_t tall_row, int64_t entry) {
    const int32_t member = tall_row / rows, row = tall_row % rows;
    Sum<T> sum{};
    for (int32_t repeat = 0; repeat < pairing.repeats(); ++repeat) {
      const auto place = from.Find(pairing(member, repeat).a * rows + row, cols[entry]);
      if (place.stored) sum += Sum<T>(from.values[place.entry]);
    }
    values[entry] = T(sum);
  });
}

template <typename Device>
void Sample(const Device& device, const CanonicalCsr& m, const Csr& pattern, void* values) {
  VisitDType(m.dtype, [&](auto zero) {
    SampleAs(device, m, pattern, static_cast<decltype(zero)*>(values));
  });
}

}  // namespace tf_csr_ops
