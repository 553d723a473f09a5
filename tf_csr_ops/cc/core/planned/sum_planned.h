// SumPlanned, written once for both devices. It gives the masked product what the plan does not
// cover, and the device's kernels the rest, with the values of a transposed B in their order.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tf_csr_ops/cc/core/device/tabulate.h"
#include "tf_csr_ops/cc/core/format/format.h"
#include "tf_csr_ops/cc/core/planned/runs.h"

namespace tf_csr_ops {

// The pattern without its first `skipped` entries.
template <typename Device>
CanonicalCsr LastEntries(const Device& device, const CanonicalCsr& m, int64_t skipped) {
  if (skipped == 0) return m;
  const int64_t* pointers = m.row_pointers.get();
  const auto row_pointers =
      Tabulate<int64_t>(device, m.shape.tall_rows() + int64_t{1}, [=] TF_CSR_DEVICE(int64_t row) {
        return pointers[row] > skipped ? pointers[row] - skipped : 0;
      });
  const Array<const int32_t> cols(m.cols, m.cols.get() + skipped);
  return AssumeCanonical(
      device, Csr::AssumeValid(m.shape, m.dtype, m.nnz - skipped, row_pointers, cols, nullptr));
}

// Sums the terms of the product's entries from `covered` on. A gradient is written whole.
template <typename T, typename Device>
void SumUnplanned(const Device& device, const PlannedPatterns& patterns, int64_t covered,
                  const PlannedSum& sum, bool deterministic) {
  const auto [valid_a, valid_b, valid_product] =
      ValidateTogether(device, patterns.a, patterns.b, patterns.product);
  const CanonicalCsr a = RequireCanonical(valid_a), b = RequireCanonical(valid_b);
  const CanonicalCsr rest = LastEntries(device, RequireCanonical(valid_product), covered);
  const auto with = [](const CanonicalCsr& pattern, const T* values) {
    return CanonicalCsr::WithoutProof(pattern.WithValues(Borrow(values)));
  };
  const T *x = static_cast<const T*>(sum.x), *y = static_cast<const T*>(sum.y);
  T* result = static_cast<T*>(sum.result);
  const MaskedOptions options{patterns.transpose_a, patterns.transpose_b, deterministic};
  if (sum.target == PlannedSum::kProduct) {
    MaskedProduct(device, with(a, x), with(b, y), rest, options, result + covered);
  } else if (sum.target == PlannedSum::kA) {
    ProductGradients(device, a, with(b, x), with(rest, y + covered), options, result, nullptr);
  } else {
    ProductGradients(device, with(a, x), b, with(rest, y + covered), options, nullptr, result);
  }
}

// Sums the planned terms, for a B whose values are read in another order than they are stored in.
template <typename T, typename Device>
void SumWithTransposedB(const Device& device, const RunList& runs, const uint32_t* positions,
                        PlannedSum sum) {
  const uint32_t size = runs.b_size;
  const auto storage = Allocate<T>(device.allocator(), size);
  T* transposed = storage.get();
  if (sum.target == PlannedSum::kB) {
    T* by_b = static_cast<T*>(sum.result);
    sum.result = transposed;
    device.Zero(transposed, size * sizeof(T));
    AddRunGradients(device, runs, sum);
    ForEach(device, size, [=] TF_CSR_DEVICE(int64_t i) {
      if (positions[i] < size) by_b[positions[i]] += transposed[i];
    });
    return;
  }
  const void*& operand = sum.target == PlannedSum::kA ? sum.x : sum.y;
  const T* b = static_cast<const T*>(operand);
  ForEach(device, size, [=] TF_CSR_DEVICE(int64_t i) {
    transposed[i] = positions[i] < size ? b[positions[i]] : T{};
  });
  operand = transposed;
  sum.target == PlannedSum::kA ? AddRunGradients(device, runs, sum) : SumTiles(device, runs, sum);
}

template <typename Device>
void SumPlanned(const Device& device, const Plan& plan, const PlannedPatterns& patterns,
                const PlannedSum& sum, bool deterministic) {
  const bool is_gradient = sum.target != PlannedSum::kProduct;
  const bool needs_order = deterministic && is_gradient && std::is_same_v<Device, cuda::Device>;
  const RunList runs(plan, patterns.a.nnz, patterns.b.nnz, patterns.product.nnz);
  const int64_t covered = needs_order ? 0 : runs.entries;
  VisitPlannedDType(sum.dtype, [&](auto zero) {
    using T = decltype(zero);
    if (covered == 0 || covered < patterns.product.nnz) {
      SumUnplanned<T>(device, patterns, covered, sum, deterministic);
    } else if (is_gradient) {
      const uint32_t size = sum.target == PlannedSum::kA ? runs.a_size : runs.b_size;
      device.Zero(sum.result, size * sizeof(T));
    }
    if (covered == 0) return;
    if (patterns.transpose_b)
      return SumWithTransposedB<T>(device, runs, plan.b_positions.get(), sum);
    is_gradient ? AddRunGradients(device, runs, sum) : SumTiles(device, runs, sum);
  });
}

}  // namespace tf_csr_ops
