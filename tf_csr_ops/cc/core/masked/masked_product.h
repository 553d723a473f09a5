// MaskedProduct and ProductGradients, written once for both devices. Each makes a plan, transposes
// its matrices as the plan says, has the device sum their triangles, and puts the sums in the order
// and the type that the caller expects.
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
#include "tf_csr_ops/cc/core/masked/plan.h"
#include "tf_csr_ops/cc/core/masked/triangles.h"
#include "tf_csr_ops/cc/core/structure/structure.h"

namespace tf_csr_ops {

// By operand: where to write the values on its pattern, or null if it is not a target.
using MaskedResults = std::array<void*, 3>;

// Renumbers and transposes the operands, in place, as the plan says.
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

// Writes sums that are on the pattern of `laid_out` to `values`, in the order and the type that the
// operand had before LayOut.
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

// Writes all of `results` with one walk.
template <typename Device>
void FollowPlan(const Device& device, const MaskedPlan& plan, MaskedOperands operands,
                const MaskedOptions& options, const MaskedResults& results) {
  const Target target = results[plan.z]    ? Target::kZ
                        : !results[plan.y] ? Target::kX
                        : !results[plan.x] ? Target::kY
                                           : Target::kXAndY;
  // The values of a single target are never read, so a transpose need not move them.
  for (const MaskedOperand operand : {kA, kB, kMask}) {
    if (results[operand] && target != Target::kXAndY) operands[operand].values = nullptr;
  }
  LayOut(device, plan, operands);

  // Sums go straight to the result, unless they have yet to be narrowed or transposed back.
  const DType dtype = operands[kA].dtype;
  MaskedResults sums = results;
  std::array<Array<std::byte>, 3> scratch;
  for (const MaskedOperand operand : {kA, kB, kMask}) {
    if (!results[operand] || (SizeOfSum(dtype) == SizeOf(dtype) && !plan.transpose[operand])) {
      continue;
    }
    scratch[operand] =
        Allocate<std::byte>(device.allocator(), operands[operand].nnz * SizeOfSum(dtype));
    sums[operand] = scratch[operand].get();
  }
  SumTriangles(device,
               {operands[plan.x], operands[plan.y], operands[plan.z], target, options.semiring},
               options.deterministic, {sums[plan.x], sums[plan.y], sums[plan.z]});
  for (const MaskedOperand operand : {kA, kB, kMask}) {
    if (!scratch[operand]) continue;
    WriteSums(device, operands[operand], scratch[operand], plan.transpose[operand],
              results[operand]);
  }
}

// Writes the semiring's identity as each of `count` values.
template <typename Device>
void WriteIdentity(const Device& device, SemiringName name, DType dtype, int64_t count,
                   void* values) {
  VisitDType(dtype, [&](auto zero) {
    using T = decltype(zero);
    VisitSemiring<T>(name, [&](auto semiring) {
      FillWithIdentity<decltype(semiring)>(device, static_cast<T*>(values), count);
    });
  });
}

// Writes each of `results` that is not null. Two gradients share a walk if their plans allow it.
template <typename Device>
void SumOnTargets(const Device& device, const MaskedOperands& operands,
                  const MaskedOptions& options, const MaskedResults& results) {
  const auto& [a, b, mask] = operands;
  TF_CSR_ASSERT(a.dtype == b.dtype && a.dtype == mask.dtype);
  const bool is_empty = a.nnz == 0 || b.nnz == 0 || mask.nnz == 0;
  const TriangleCosts costs = CostsOfTriangles(device);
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
  operands[kMask].dtype = a.dtype;  // A pattern has no type of its own, and will hold the result.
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
