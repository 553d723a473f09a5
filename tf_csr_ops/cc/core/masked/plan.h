// Chooses which of A, B and the mask becomes X, which Y and which Z of the walk in triangles.h.
//
// After transposes, any of the six assignments gives the same result, but not at the same cost. X
// is walked entry by entry, so it should not be a matrix as large as a whole product, which a mask
// or an incoming gradient can be.
#pragma once

#include <array>
#include <optional>
#include <utility>

#include "tf_csr_ops/cc/core/masked/masked.h"
#include "tf_csr_ops/cc/core/masked/triangles.h"

namespace tf_csr_ops {

// For gradients, kMask stands for the incoming gradient.
enum MaskedOperand { kA, kB, kMask };
using MaskedOperands = std::array<CanonicalCsr, 3>;

struct MaskedPlan {
  MaskedOperand x, y, z;          // The operand that becomes each matrix of the Triangles.
  std::array<bool, 3> transpose;  // By operand: whether it is transposed first.
  // Two operands that share their columns, if those are so many that a transpose needs them to be
  // renumbered first.
  std::optional<std::pair<MaskedOperand, MaskedOperand>> relabel;
};

// The cheapest plan for sums on the pattern of `target`, which is the mask for a product and an
// operand for the gradient by it. Each operand must have entries. Only their sizes are read.
MaskedPlan PlanMaskedProduct(const MaskedOperands& operands, MaskedOperand target,
                             const MaskedOptions& options, const TriangleCosts& costs);

// Whether the plans for the gradients by A and by B can be one walk, with the target kXAndY.
bool ShareAWalk(const MaskedOperands& operands, const MaskedPlan& by_a, const MaskedPlan& by_b);

}  // namespace tf_csr_ops
