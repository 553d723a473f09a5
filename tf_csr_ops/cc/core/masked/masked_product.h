// The masked product and the gradients of a product: lays their three matrices out as Triangles, in
// the way that costs least.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>

#include "tf_csr_ops/cc/core/base/error.h"
#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/device/wide_sums.h"
#include "tf_csr_ops/cc/core/format/format.h"
#include "tf_csr_ops/cc/core/masked/masked.h"
#include "tf_csr_ops/cc/core/masked/no_terms.h"
#include "tf_csr_ops/cc/core/masked/plan.h"
#include "tf_csr_ops/cc/core/masked/triangles.h"
#include "tf_csr_ops/cc/core/structure/structure.h"

namespace tf_csr_ops {

// Where to write the values on each operand's pattern. Null for those that are no target.
using MaskedResults = std::array<void*, 3>;

template <typename Device>
void LayOut(const Device& device, const MaskedPlan& plan, MaskedOperands& operands) {
  if (plan.relabel) {
    RelabelTogether(device, operands[plan.relabel->first], operands[plan.relabel->second]);
  }
  for (const MaskedOperand operand : {kA, kB, kMask}) {
    if (!plan.transpose[operand]) continue;
    operands[operand] = Transpose(device, operands[operand], /*conjugate=*/false);
  }
}

// Brings sums on the pattern of `laid_out` back to the operand's own order and type.
template <typename Device>
void WriteSums(const Device& device, const Csr& laid_out, std::shared_ptr<const void> sums,
               bool transposed, void* values) {
  VisitDType(laid_out.dtype, [&](auto zero) {
    using T = decltype(zero);
    Csr result = laid_out.WithValues(sums);
    if (!std::is_same_v<T, Sum<T>>) result.dtype = DType::kFloat32;
    if (transposed) result = Transpose(device, result, /*conjugate=*/false);
    Convert(device, result.values_as<Sum<T>>(), result.nnz, static_cast<T*>(values));
  });
}

template <typename Device>
void FollowPlan(const Device& device, const MaskedPlan& plan, MaskedOperands operands,
                const MaskedOptions& options, const MaskedResults& results) {
  const Target target = results[plan.z]    ? Target::kZ
                        : !results[plan.y] ? Target::kX
                        : !results[plan.x] ? Target::kY
                                           : Target::kXAndY;
  for (const MaskedOperand operand : {kA, kB, kMask}) {
    if (results[operand] && target != Target::kXAndY) operands[operand].values = nullptr;
  }
  LayOut(device, plan, operands);

  const DType dtype = operands[kA].dtype;
  MaskedResults sums = results;
  std::array<Array<std::byte>, 3> apart;
  for (const MaskedOperand operand : {kA, kB, kMask}) {
    if (!results[operand] || (SizeOfSum(dtype) == SizeOf(dtype) && !plan.transpose[operand])) {
      continue;
    }
    apart[operand] =
        Allocate<std::byte>(device.allocator(), operands[operand].nnz * SizeOfSum(dtype));
    sums[operand] = apart[operand].get();
  }
  SumTriangles(device,
               {operands[plan.x], operands[plan.y], operands[plan.z], target, options.semiring},
               options.deterministic, {sums[plan.x], sums[plan.y], sums[plan.z]});
  for (const MaskedOperand operand : {kA, kB, kMask}) {
    if (!apart[operand]) continue;
    WriteSums(device, operands[operand], apart[operand], plan.transpose[operand], results[operand]);
  }
}

template <typename Device>
void SumOnTargets(const Device& device, const MaskedOperands& operands,
                  const MaskedOptions& options, const MaskedResults& results) {
  const auto& [a, b, mask] = operands;
  TF_CSR_ASSERT(a.dtype == b.dtype && a.dtype == mask.dtype);
  const bool is_empty = a.nnz == 0 || b.nnz == 0 || mask.nnz == 0;
  const TriangleCosts costs = CostsOfTriangles(device, options.deterministic);
  const auto plan_for = [&](MaskedOperand target) {
    return PlanMaskedProduct(operands, target, options, costs);
  };
  if (!is_empty && results[kA] && results[kB]) {
    if (const MaskedPlan plan = plan_for(kA); ShareAWalk(operands, plan, plan_for(kB))) {
      return FollowPlan(device, plan, operands, options, results);
    }
  }
  for (const MaskedOperand target : {kA, kB, kMask}) {
    if (!results[target]) continue;
    MaskedResults own{};
    own[target] = results[target];
    if (is_empty) {
      WriteIdentity(device, options.semiring, a.dtype, operands[target].nnz, own[target]);
    } else {
      FollowPlan(device, plan_for(target), operands, options, own);
    }
  }
}

template <typename Device>
void MaskedProduct(const Device& device, const CanonicalCsr& a, const CanonicalCsr& b,
                   const CanonicalCsr& mask, const MaskedOptions& options, void* values) {
  MaskedOperands operands{a, b, mask};
  operands[kMask].dtype = a.dtype;
  SumOnTargets(device, operands, options, {nullptr, nullptr, values});
}

template <typename Device>
void ProductGradients(const Device& device, const CanonicalCsr& a, const CanonicalCsr& b,
                      const CanonicalCsr& incoming, const MaskedOptions& options, void* by_a,
                      void* by_b) {
  if (options.semiring != SemiringName::kPlusTimes) {
    Reject("these gradients of a product are defined for ordinary arithmetic only");
  }
  SumOnTargets(device, {a, b, incoming}, options, {by_a, by_b, nullptr});
}

}  // namespace tf_csr_ops
