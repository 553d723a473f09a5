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

  static Links OfSpmm(const UncheckedCsr& a, bool transpose_a, const Shape& b,
                      const Shape& result) {
    return transpose_a ? Links(a, b, result) : Links(a, result, b);
  }

  // Added to an entry's tall row and to its column, these give the tall rows that it links.
  struct Offsets {
    int32_t r, c;
  };

  // A member of S is *repeated* along the batch axes that it lacks.
  TF_CSR_HOST_DEVICE int32_t repeats() const { return pairing_.repeats(); }

  TF_CSR_HOST_DEVICE Offsets OffsetsOf(int32_t member, int32_t repeat) const {
    const Broadcast::Members others = pairing_(member, repeat);
    return {(others.a - member) * member_rows, others.b * columns};
  }

  TF_CSR_HOST_DEVICE bool IsInBounds(uint32_t col) const {
    return col < static_cast<uint32_t>(columns);
  }

  // Whether each row of an R of this shape meets just one row of S.
  bool IsUnshared(const Shape& r) const { return r.tall_rows() == int64_t{tall_rows} * repeats(); }

  const int64_t* row_pointers;
  const int32_t* cols;
  int64_t nnz;
  // Members that share one C count as one tall member.
  int32_t members, member_rows, tall_rows, columns;
  int32_t width;  // Of R and C.

 private:
  Links(const UncheckedCsr& s, const Shape& r, const Shape& c, bool as_one_member);

  Pairing pairing_;
};

}  // namespace tf_csr_ops
