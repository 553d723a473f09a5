// The masked product: lays its three matrices out as Triangles, in the way that costs least.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tf_csr_ops/cc/core/generic/add.h"
#include "tf_csr_ops/cc/core/generic/relabel.h"
#include "tf_csr_ops/cc/core/generic/wide_sums.h"
#include "tf_csr_ops/cc/core/masked_plan.h"
#include "tf_csr_ops/cc/core/matrix_ops.h"
#include "tf_csr_ops/cc/core/triangles.h"

namespace tf_csr_ops {

// Renumbers the columns of two matrices to those that either uses. The entries keep their order.
template <typename Device>
void RelabelTogether(const Device& device, Csr& m, Csr& n) {
  const Csr dictionary = Add(device, ColumnsInUse(device, m, RowGroups::Whole(m)),
                             ColumnsInUse(device, n, RowGroups::Whole(n)));
  m = Relabel(device, m, RowGroups::Whole(m), dictionary);
  n = Relabel(device, n, RowGroups::Whole(n), dictionary);
}

template <typename T, typename Device>
void SumTrianglesInto(const Device& device, const Triangles& triangles, bool transposed,
                      bool deterministic, T* values) {
  if (std::is_same_v<T, Sum<T>> && !transposed) {
    return SumTriangles(device, triangles, deterministic, values);
  }
  Csr result = triangles.target_matrix();
  const auto sums = Allocate<Sum<T>>(device.allocator(), result.nnz);
  SumTriangles(device, triangles, deterministic, sums.get());
  result.values = sums;
  if (!std::is_same_v<T, Sum<T>>) result.dtype = DType::kFloat32;
  if (transposed) result = Transpose(device, result, /*conjugate=*/false);
  Convert(device, result.values_as<Sum<T>>(), result.nnz, values);
}

template <typename Device>
void MaskedProduct(const Device& device, const Csr& a, const Csr& b, const Csr& mask,
                   const MaskedOptions& options, void* values) {
  CheckMaskedProduct(a, b, mask, options);
  if (a.nnz == 0 || b.nnz == 0 || mask.nnz == 0) {
    return device.Zero(values, mask.nnz * SizeOf(a.dtype));
  }
  MaskedOperands operands{a, b, mask.WithValues(nullptr)};
  operands[kMask].dtype = a.dtype;
  const MaskedPlan plan =
      PlanMaskedProduct(operands, options, CostsOfTriangles(device, options.deterministic));
  if (plan.relabel) {
    RelabelTogether(device, operands[plan.relabel->first], operands[plan.relabel->second]);
  }
  for (const MaskedOperand operand : {kA, kB, kMask}) {
    if (!plan.transpose[operand]) continue;
    operands[operand] = Transpose(device, operands[operand], /*conjugate=*/false);
  }
  const Triangles triangles{operands[plan.x], operands[plan.y], operands[plan.z], plan.target()};
  VisitDType(a.dtype, [&](auto zero) {
    SumTrianglesInto(device, triangles, plan.transpose[kMask], options.deterministic,
                     static_cast<decltype(zero)*>(values));
  });
}

}  // namespace tf_csr_ops
