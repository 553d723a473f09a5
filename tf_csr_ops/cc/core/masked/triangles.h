// What a masked product and all its gradients have in common.
//
// Three matrices X(i, k), Y(k, j) and Z(i, j) form a *triangle* wherever all three store an entry.
// Each entry of one of them, the target, gets the sum over its triangles of the other two values:
//
//   Z = X Y      the masked product
//   X = Z Y^T    its gradient by the left operand
//   Y = X^T Z    its gradient by the right operand
//
// The walk is the same for all: each entry (i, k) of X intersects row k of Y with row i of Z. It
// follows the shorter row, so a hub costs only where it meets another, and no walk is longer than
// that of the full product X Y. One walk can also serve both gradients.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tf_csr_ops/cc/core/base/csr.h"
#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/base/semiring.h"
#include "tf_csr_ops/cc/core/device/device.h"

namespace tf_csr_ops {

enum class Target { kX, kY, kZ, kXAndY };

template <Target kTarget>
inline constexpr bool kSumsX = kTarget == Target::kX || kTarget == Target::kXAndY;
template <Target kTarget>
inline constexpr bool kSumsY = kTarget == Target::kY || kTarget == Target::kXAndY;
template <Target kTarget>
inline constexpr bool kSumsZ = kTarget == Target::kZ;

// All hold entries, and their batch axes broadcast. A sole target may be a
// pattern. For kXAndY, X must have all the batch axes.
struct Triangles {
  CanonicalCsr x, y, z;
  Target target;
  SemiringName semiring;  // It must be kPlusTimes if the target is kXAndY.
};

// One for each entry of a target, and null for the other sides.
template <typename S>
struct TriangleSums {
  template <typename Other>
  TriangleSums<Other> As() const {
    return {static_cast<Other*>(x), static_cast<Other*>(y), static_cast<Other*>(z)};
  }

  S *x, *y, *z;
};

// What a device's steps cost, in units of one entry walked.
struct TriangleCosts {
  double per_entry_of_x;
  double per_entry_of_z;
  double per_search;  // To find an entry of Z in a long row of Y.
  double per_transpose, per_transposed_entry;
  bool target_must_be_x;
};

TF_CSR_ON_EACH_DEVICE(TriangleCosts CostsOfTriangles(const Device& device, bool deterministic));

// Writes a Sum of the values' type for each entry of a target. On the CPU, the order of each sum
// depends on the matrices alone. On a GPU it is fixed only if `deterministic`, for which the target
// must be X alone. It does not wait for the stream.
TF_CSR_ON_EACH_DEVICE(void SumTriangles(const Device& device, const Triangles& triangles,
                                        bool deterministic, TriangleSums<void> sums));

// A row of X in one of its repeats, with the rows that it meets.
struct TriangleRow {
  EntryRange x, z;
  const int64_t* y_row_pointers;  // Of Y's member.

  TF_CSR_HOST_DEVICE EntryRange Y(int32_t k) const {
    const int64_t* pointers = y_row_pointers + k;
    return {pointers[0], pointers[1]};
  }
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
        inner(triangles.y.shape.rows()) {}

  // `others` is what `pairing` gives for X's member.
  TF_CSR_HOST_DEVICE TriangleRow Row(int32_t member, int32_t row, Broadcast::Members others) const {
    return {x.Row(member * rows + row), z.Row(others.b * rows + row),
            y.row_pointers + others.a * inner};
  }

  CsrView<T> x, y, z;
  Pairing pairing;
  int32_t rows, inner;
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
