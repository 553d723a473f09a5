// Which of a masked product's three matrices plays which side of its Triangles.
//
// Any can play any, after transposes. The choice matters: X is walked entry by entry, so it should
// not be the one that is as large as a product, whether that is the mask or an incoming gradient.
#pragma once

#include <array>
#include <optional>
#include <utility>

#include "tf_csr_ops/cc/core/masked/masked.h"
#include "tf_csr_ops/cc/core/masked/triangles.h"

namespace tf_csr_ops {

enum MaskedOperand { kA, kB, kMask };
using MaskedOperands = std::array<CanonicalCsr, 3>;

struct MaskedPlan {
  MaskedOperand x, y, z;
  std::array<bool, 3> transpose;
  // Two that share their columns, which are too many to transpose without renumbering.
  std::optional<std::pair<MaskedOperand, MaskedOperand>> relabel;
};

// For sums on the pattern of `target`: the mask for the product, and an operand for its gradient.
// All operands hold entries. The plan depends on their sizes alone.
MaskedPlan PlanMaskedProduct(const MaskedOperands& operands, MaskedOperand target,
                             const MaskedOptions& options, const TriangleCosts& costs);

// Whether the plans for the gradients by A and by B can be one walk, with the target kXAndY.
bool ShareAWalk(const MaskedOperands& operands, const MaskedPlan& by_a, const MaskedPlan& by_b);

}  // namespace tf_csr_ops
