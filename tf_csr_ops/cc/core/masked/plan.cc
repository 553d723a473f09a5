// Estimates the cost of each way to arrange a masked product as Triangles, and picks the least.
#include "tf_csr_ops/cc/core/masked/plan.h"

#include <algorithm>
#include <limits>

#include "tf_csr_ops/cc/core/base/error.h"
#include "tf_csr_ops/cc/core/base/invariant.h"

namespace tf_csr_ops {
namespace {

// Renumbering columns sorts them, which is taken to cost this many transposes of the same entries.
// A larger value favours a slower walk that needs no renumbering, and a smaller one the sort.
constexpr double kRelabelCostInTransposes = 8;

// The product of A(i, k) and B(k, j) on the mask (i, j) has three indices. Each is named here by
// the one operand that lacks it: i is kB, j is kA, and k is kMask.
using Index = MaskedOperand;

// The number of members once the batch axes of all three are broadcast.
int32_t CommonMembers(const MaskedOperands& operands) {
  const auto& [a, b, mask] = operands;
  return Shape(CommonBatchDims({a.shape, b.shape, mask.shape}), 1, 1).members();
}

class Planner {
 public:
  Planner(const MaskedOperands& operands, const MaskedOptions& options, const TriangleCosts& costs)
      : operands_(operands),
        costs_(costs),
        members_(CommonMembers(operands)),
        column_index_{options.transpose_a ? kB : kMask, options.transpose_b ? kMask : kA, kA} {}

  // Works out the transposes and the renumbering that this assignment needs.
  MaskedPlan Plan(MaskedOperand x, MaskedOperand y, MaskedOperand z) const {
    // The columns of Y and Z must be the index that X lacks, and those of X the one that Z lacks.
    MaskedPlan plan{x, y, z, {}, std::nullopt};
    plan.transpose[x] = column_index_[x] != z;
    plan.transpose[y] = column_index_[y] != x;
    plan.transpose[z] = column_index_[z] != x;
    for (const auto& [one, other] : {std::pair(kA, kB), {kA, kMask}, {kB, kMask}}) {
      const bool needed = IsTooWide(plan, one) || IsTooWide(plan, other);
      if (needed && column_index_[one] == column_index_[other] &&
          operands_[one].nnz + operands_[other].nnz < operands_[one].shape.cols()) {
        plan.relabel = {one, other};
      }
    }
    return plan;
  }

  // An estimate from the mean sizes of rows. Rows of very unequal sizes mislead it, but the harm is
  // limited, because under any plan an intersection searches a long row instead of reading it.
  double Cost(const MaskedPlan& plan, MaskedOperand target) const {
    const double y_row = MeanRow(plan, plan.y), z_row = MeanRow(plan, plan.z);
    const double intersection = std::min(y_row, costs_.per_search * z_row);
    const double per_row = 1 + MeanRow(plan, plan.x) * (costs_.per_entry_of_x + intersection) +
                           z_row * costs_.per_entry_of_z;
    double cost = members_ * Rows(plan, plan.x) * per_row;

    double relabelled = 0;  // Entries, which bound the number of columns left after renumbering.
    if (plan.relabel) {
      relabelled = operands_[plan.relabel->first].nnz + operands_[plan.relabel->second].nnz;
      cost += kRelabelCostInTransposes * TransposeCost(relabelled);
    }
    for (const MaskedOperand operand : {kA, kB, kMask}) {
      if (!plan.transpose[operand]) continue;
      const Csr& m = operands_[operand];
      const bool narrowed =
          plan.relabel && (operand == plan.relabel->first || operand == plan.relabel->second);
      const double new_rows = m.shape.members() * (narrowed ? relabelled : m.shape.cols());
      const int trips = operand == target ? 2 : 1;  // The result is transposed back.
      cost += trips * (TransposeCost(m.nnz) + new_rows);
    }
    return cost;
  }

 private:
  bool IsTooWide(const MaskedPlan& plan, MaskedOperand operand) const {
    return plan.transpose[operand] && IsHypersparse(operands_[operand]);
  }

  // The rows in a member, after any transpose.
  double Rows(const MaskedPlan& plan, MaskedOperand operand) const {
    const Csr& m = operands_[operand];
    if (!plan.transpose[operand]) return m.shape.rows();
    // Rows beyond the number of entries are empty, and would make the others seem too short.
    return std::min<int64_t>(m.shape.cols(), m.nnz);
  }

  double MeanRow(const MaskedPlan& plan, MaskedOperand operand) const {
    return operands_[operand].nnz / (operands_[operand].shape.members() * Rows(plan, operand));
  }

  double TransposeCost(double entries) const {
    return costs_.per_transpose + costs_.per_transposed_entry * entries;
  }

  const MaskedOperands& operands_;
  const TriangleCosts& costs_;
  double members_;                     // After broadcasting.
  std::array<Index, 3> column_index_;  // By operand: the index that its stored columns run over.
};

}  // namespace

void CheckMaskedProduct(const Shape& a, const Shape& b, const Shape& mask,
                        const MaskedOptions& options) {
  const Shape product = ProductShape(a, options.transpose_a, b, options.transpose_b);
  if (mask.rows() != product.rows() || mask.cols() != product.cols()) {
    Reject("a mask of shape ", mask, " does not fit a product of shape ", product);
  }
  CommonBatchDims({product, mask});
}

MaskedPlan PlanMaskedProduct(const MaskedOperands& operands, MaskedOperand target,
                             const MaskedOptions& options, const TriangleCosts& costs) {
  TF_CSR_ASSERT(operands[kA].nnz > 0 && operands[kB].nnz > 0 && operands[kMask].nnz > 0);
  const Planner planner(operands, options, costs);
  MaskedPlan best{};
  double least = std::numeric_limits<double>::infinity();
  std::array<MaskedOperand, 3> xyz{kA, kB, kMask};
  do {
    const MaskedPlan plan = planner.Plan(xyz[0], xyz[1], xyz[2]);
    if (const double cost = planner.Cost(plan, target); cost < least) {
      best = plan;
      least = cost;
    }
  } while (std::next_permutation(xyz.begin(), xyz.end()));
  return best;
}

bool ShareAWalk(const MaskedOperands& operands, const MaskedPlan& by_a, const MaskedPlan& by_b) {
  return by_a.z == kMask && by_b.z == kMask && by_a.x == by_b.x &&
         operands[by_a.x].shape.members() == CommonMembers(operands);
}

}  // namespace tf_csr_ops
