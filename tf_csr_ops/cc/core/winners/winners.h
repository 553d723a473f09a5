// The gradients of a maximum or a minimum.
//
// Each element of a max or min product equals one of its terms, the *winner*. In a tie that is the
// term with the lowest inner index k, and if the element is NaN it is the first NaN. A term
// combines one value of each operand, so once the positions of those two are known, the product is
//
//   result[i] = Combine(a[in_a[i]], b[in_b[i]])
//
// and its gradients of any order need only Take and TakeAdjoint.
//
// A position counts the values of a sparse matrix, or the elements of a dense array in row-major
// order. Values are float32 or float64. All pointers are in the device's memory.
#pragma once

#include <cmath>
#include <cstdint>

#include "tf_csr_ops/cc/core/base/csr.h"
#include "tf_csr_ops/cc/core/base/dense.h"
#include "tf_csr_ops/cc/core/base/error.h"
#include "tf_csr_ops/cc/core/base/semiring.h"
#include "tf_csr_ops/cc/core/device/device.h"

namespace tf_csr_ops {

// The position for an element that has no terms.
inline constexpr int32_t kNoWinner = kMaxDimension;

// Positions have 32 bits, because there is one for each element of a result. `what` names the
// array into which they point.
inline void CheckPositionsFit(int64_t size, std::string_view what) {
  if (size > kNoWinner) {
    Reject("max, min and their gradients take at most ", kNoWinner, " values in an operand, but ",
           what, " has ", size);
  }
}

// Where to write the positions of each winner's two values.
struct Winners {
  int32_t *in_a, *in_b;
};

// For each element of `product`, which Spmm has formed in `semiring` from `a` and `b`. The shape of
// `product` must be their ProductShape. `winners.in_b` may be null.
TF_CSR_ON_EACH_DEVICE(void SpmmWinners(const Device& device, const CanonicalCsr& a,
                                       const DenseInput& b, const DenseInput& product,
                                       SemiringName semiring, Winners winners));

// The gradient of that product by `b`, where `grad` is the gradient by the product. It is what Take
// and TakeAdjoint would give, in fewer passes and with a third of their memory. On the CPU, or if
// `deterministic`, each sum has a fixed order.
TF_CSR_ON_EACH_DEVICE(void SpmmGradientAtWinners(const Device& device, const CanonicalCsr& a,
                                                 const DenseInput& b, const DenseInput& product,
                                                 const void* grad, SemiringName semiring,
                                                 bool deterministic, void* by_b));

struct SparseWinnerOptions {
  bool transpose_a, transpose_b;
  SemiringName semiring;
};

// For each entry of `product`, which holds some or all entries of the product of `a` and `b`. Their
// ProductShape must broadcast to its shape, since a mask may add batch axes. On a GPU it waits for
// the stream only if it has to renumber the columns of a hypersparse `b`.
template <typename Device>
void SparseWinners(const Device& device, const CanonicalCsr& a, const CanonicalCsr& b,
                   const CanonicalCsr& product, const SparseWinnerOptions& options,
                   Winners winners);

// For each element of a dense array with these `dims`, which must pass CheckReduction, the position
// of the largest value of `m` that falls on it. A tie goes to the first entry, and NaN is largest.
template <typename Device>
void LargestEntries(const Device& device, const CanonicalCsr& m, const Dims& dims,
                    int32_t* positions);

// Positions into an array of `size` values. They may hold anything. One that is outside the array
// and is not kNoWinner is the mark that a captured op leaves for a damaged matrix.
struct Positions {
  TF_CSR_HOST_DEVICE bool IsInside(int64_t i) const { return at[i] >= 0 && at[i] < size; }

  // What stands for the value at a position that is not inside: zero, or NaN for that mark.
  template <typename T>
  TF_CSR_HOST_DEVICE T Outside(int64_t i) const {
    return at[i] == kNoWinner ? T{0} : T{NAN};
  }

  // For TakeAdjoint: what values[i] adds, and to which sum. A mark makes the first sum NaN.
  template <typename T>
  TF_CSR_HOST_DEVICE T Term(const T* values, int64_t i) const {
    return IsInside(i) ? values[i] : Outside<T>(i);
  }
  TF_CSR_HOST_DEVICE int32_t Target(int64_t i) const { return IsInside(i) ? at[i] : 0; }

  const int32_t* at;
  int64_t count, size;
};

// Writes the value of `source` at each position.
template <typename Device>
void Take(const Device& device, DType dtype, const void* source, Positions positions, void* taken);

// The adjoint of Take. Each of the `positions.size` sums adds up the values that are at its
// position. On the CPU, or if `deterministic`, that is done in a fixed order.
TF_CSR_ON_EACH_DEVICE(void TakeAdjoint(const Device& device, DType dtype, const void* values,
                                       Positions positions, bool deterministic, void* sums));

}  // namespace tf_csr_ops
