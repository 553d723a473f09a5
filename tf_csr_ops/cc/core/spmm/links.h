// Each entry (i, j) of the sparse matrix S *links* row i of the dense R with row j of the dense C.
// All three products of spmm.h walk those links.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/csr.h"
#include "tf_csr_ops/cc/core/base/host_device.h"
#include "tf_csr_ops/cc/core/format/validate.h"
#include "tf_csr_ops/cc/core/spmm/spmm.h"

namespace tf_csr_ops {

// The indices of S and the shapes of R and C, to be passed to kernels by value.
class Links {
 public:
  // The arguments must pass CheckSparseDense.
  Links(const UncheckedCsr& s, const Shape& r, const Shape& c);

  // Works out which of `b` and `result` is R, and which is C.
  static Links OfSpmm(const UncheckedCsr& a, bool transpose_a, const Shape& b,
                      const Shape& result) {
    return transpose_a ? Links(a, b, result) : Links(a, result, b);
  }

  // The entry in tall row i and column j links tall row `r + i` of R with tall row `c + j` of C.
  struct Offsets {
    int32_t r, c;
  };

  // How often each member of S is used: once for each index along the batch axes that S lacks.
  TF_CSR_HOST_DEVICE int32_t repeats() const { return pairing_.repeats(); }

  TF_CSR_HOST_DEVICE Offsets OffsetsOf(int32_t member, int32_t repeat) const {
    const Broadcast::Members others = pairing_(member, repeat);
    return {(others.a - member) * member_rows, others.b * columns};
  }

  // A negative column converts to a large one, so one comparison tests both bounds.
  TF_CSR_HOST_DEVICE bool IsInBounds(uint32_t col) const {
    return col < static_cast<uint32_t>(columns);
  }

  // Whether each row of an R of this shape meets just one row of S. If not, R = S C is also a sum
  // over batch axes.
  bool IsUnshared(const Shape& r) const { return r.tall_rows() == int64_t{tall_rows} * repeats(); }

  // Whether an SpMM into a result of this shape gathers. One that does not, *scatters*, and is
  // rejected unless its arithmetic is the ordinary one.
  bool Gathers(const SpmmOptions& options, const Shape& result) const {
    if (!options.transpose_a && IsUnshared(result)) return true;
    if (options.semiring != SemiringName::kPlusTimes) {
      Reject("a max or min product with a dense operand takes no transpose: transpose a first");
    }
    return false;
  }

  // The indices of S, which may hold anything.
  const int64_t* row_pointers;
  const int32_t* cols;
  int64_t nnz;
  // The shape of S. If all its members share one C and each has its own R, the batch is the same
  // product as one tall member. It then counts as one, which spares kernels the search for offsets.
  int32_t members, member_rows, tall_rows, columns;
  int32_t width;  // The number of columns of R and of C.

 private:
  Links(const UncheckedCsr& s, const Shape& r, const Shape& c, bool as_one_member);

  Pairing pairing_;  // Finds the members of R and C that a member of S meets.
};

}  // namespace tf_csr_ops
