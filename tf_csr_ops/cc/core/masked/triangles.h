// The one computation behind a masked product and all its gradients.
//
// Three matrices X(i, k), Y(k, j) and Z(i, j) form a *triangle* at each (i, k, j) for which all
// three store an entry. One of the matrices is the *target*. Each triangle gives the target's entry
// one term, which combines the values of the other two. So, on the target's pattern:
//
//   Z = X Y      is a masked product, with Z as its mask;
//   X = Z Y^T    is its gradient by the left operand, with Z as the incoming gradient;
//   Y = X^T Z    is its gradient by the right operand.
//
// Each of the three is itself a masked product, so after transposes any target can compute any of
// them. plan.h chooses how. That may swap the two values of a term, which is why the kernels need a
// semiring whose Combine is commutative.
//
// The triangles are found by the same *walk* for every target: each entry (i, k) of X intersects
// row k of Y with row i of Z. A row that is much longer than the other is searched and not read
// whole, so a long row is costly only where it meets another, and the walk is never longer than
// that of the full product X Y. One walk can also serve both gradients.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tf_csr_ops/cc/core/base/csr.h"
#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/base/semiring.h"
#include "tf_csr_ops/cc/core/device/device.h"

namespace tf_csr_ops {

// Which matrix gets the sums. With kXAndY, each of those two gets the sums that it would alone.
enum class Target { kX, kY, kZ, kXAndY };

template <Target kTarget>
inline constexpr bool kSumsX = kTarget == Target::kX || kTarget == Target::kXAndY;
template <Target kTarget>
inline constexpr bool kSumsY = kTarget == Target::kY || kTarget == Target::kXAndY;
template <Target kTarget>
inline constexpr bool kSumsZ = kTarget == Target::kZ;

// The three matrices of a walk. Their batch axes broadcast. The values of a single target are not
// read, so it may be a pattern.
struct Triangles {
  // What the kernels rely on. With kXAndY, X must have all the batch axes, so that the walk meets
  // each of its entries only once.
  bool AreFitToWalk() const {
    return x.nnz > 0 && y.nnz > 0 && z.nnz > 0 && x.shape.rows() == z.shape.rows() &&
           x.shape.cols() == y.shape.rows() && y.shape.cols() == z.shape.cols() &&
           (target != Target::kXAndY || Pairing(x.shape, y.shape, z.shape).repeats() == 1);
  }

  CanonicalCsr x, y, z;
  Target target;
  SemiringName semiring;  // It must be kPlusTimes if the target is kXAndY.
};

// Where a walk writes: a sum for each entry of a target. The pointer is null for any other matrix.
template <typename S>
struct TriangleSums {
  template <typename Other>
  TriangleSums<Other> As() const {
    return {static_cast<Other*>(x), static_cast<Other*>(y), static_cast<Other*>(z)};
  }

  S *x, *y, *z;
};

// What the steps of a walk cost on a device, for plan.h to compare plans. The unit is the time that
// an intersection spends on one entry of Y. A cost that is set too high makes plans avoid that step
// at a greater expense elsewhere, and one that is too low makes them take it too readily.
struct TriangleCosts {
  double per_entry_of_x;        // To find the two rows that the entry intersects.
  double per_entry_of_z;        // To index a row of Z before it is intersected.
  double per_search;            // To find one column of Z in a long row of Y.
  double per_transpose;         // To start a transpose, whatever its size.
  double per_transposed_entry;  // To transpose one entry.
};

TF_CSR_ON_EACH_DEVICE(TriangleCosts CostsOfTriangles(const Device& device));

// Writes a Sum<T> for each entry of a target, where T is the type of the values. On the CPU, the
// order in which terms are reduced depends on the matrices alone. On a GPU the bits repeat only if
// `deterministic`. It does not wait for the stream.
TF_CSR_ON_EACH_DEVICE(void SumTriangles(const Device& device, const Triangles& triangles,
                                        bool deterministic, TriangleSums<void> sums));

// A row of X, with the row of Z and the member of Y that it meets in one of its repeats.
struct TriangleRow {
  // The entries of row k of that member of Y.
  TF_CSR_HOST_DEVICE EntryRange Y(int32_t k) const {
    const int64_t* pointers = y_row_pointers + k;
    return {pointers[0], pointers[1]};
  }

  EntryRange x, z;
  const int64_t* y_row_pointers;  // Starts at the first row of that member.
};

// Triangles as plain pointers, to be passed to kernels by value.
template <typename T>
struct TriangleView {
  explicit TriangleView(const Triangles& triangles)
      : x(triangles.x),
        y(triangles.y),
        z(triangles.z),
        pairing(triangles.x.shape, triangles.y.shape, triangles.z.shape),
        rows(triangles.x.shape.rows()),
        y_rows(triangles.y.shape.rows()) {}

  // `others` holds the members of Y and Z that `pairing` gives for this member of X.
  TF_CSR_HOST_DEVICE TriangleRow Row(int32_t member, int32_t row, Broadcast::Members others) const {
    return {x.Row(member * rows + row), z.Row(others.b * rows + row),
            y.row_pointers + others.a * y_rows};
  }

  CsrView<T> x, y, z;
  Pairing pairing;  // From a member of X and a repeat, to the members of Y and Z.
  int32_t rows;     // In each member of X and of Z.
  int32_t y_rows;   // In each member of Y.
};

// Calls visit(semiring, target) with a value of the semiring's type and a std::integral_constant.
// Only the gradients of ordinary arithmetic have two targets, so kXAndY is compiled for no other.
template <typename T, typename Visit>
void VisitSemiringAndTarget(const Triangles& triangles, Visit visit) {
  const Target target = triangles.target;
  if (target == Target::kXAndY) {
    TF_CSR_ASSERT(triangles.semiring == SemiringName::kPlusTimes);
    return visit(PlusTimes{}, std::integral_constant<Target, Target::kXAndY>{});
  }
  VisitSemiring<T>(triangles.semiring, [&](auto semiring) {
    if (target == Target::kX) return visit(semiring, std::integral_constant<Target, Target::kX>{});
    if (target == Target::kY) return visit(semiring, std::integral_constant<Target, Target::kY>{});
    visit(semiring, std::integral_constant<Target, Target::kZ>{});
  });
}

}  // namespace tf_csr_ops
