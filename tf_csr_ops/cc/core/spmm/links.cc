// Checks the shapes of a sparse matrix and two dense ones, and pairs their members.
#include "tf_csr_ops/cc/core/spmm/links.h"

#include <variant>

#include "tf_csr_ops/cc/core/base/error.h"

namespace tf_csr_ops {
namespace {

// Whether there is just one C, and S and R both have all the batch axes.
bool ActsAsOneMember(const Shape& s, const Shape& r, const Shape& c) {
  const int32_t members = Shape(CommonBatchDims({s, r, c}), 1, 1).members();
  return c.members() == 1 && s.members() == members && r.members() == members;
}

}  // namespace

void CheckSparseDense(const UncheckedCsr& s, const Shape& r, const Shape& c) {
  if (r.cols() != c.cols()) {
    Reject("the inner dimensions of the dense operands, ", r.cols(), " and ", c.cols(), ", differ");
  }
  if (r.rows() != s.shape.rows() || c.rows() != s.shape.cols()) {
    Reject(s.name, " has shape ", s.shape,
           ", but the dense matrices along its rows and columns have ", r, " and ", c);
  }
  CheckHostFields(s);
  CommonBatchDims({s.shape, r, c});  // Rejects batch axes that do not broadcast.
  // The GPU reads a valid column in the place of a bad one, so there must be one.
  if (s.nnz > 0 && s.shape.cols() == 0) {
    Reject(s.name, " has ", s.nnz, " entries, but its shape ", s.shape, " has no columns");
  }
}

Links::Links(const UncheckedCsr& s, const Shape& r, const Shape& c)
    : Links(s, r, c, ActsAsOneMember(s.shape, r, c)) {}

Links::Links(const UncheckedCsr& s, const Shape& r, const Shape& c, bool as_one_member)
    : row_pointers(std::get<const int64_t*>(s.row_pointers)),
      cols(s.cols),
      nnz(s.nnz),
      members(as_one_member ? 1 : s.shape.members()),
      member_rows(as_one_member ? s.shape.tall_rows() : s.shape.rows()),
      tall_rows(s.shape.tall_rows()),
      columns(s.shape.cols()),
      width(r.cols()),
      pairing_(s.shape, r, c) {}

}  // namespace tf_csr_ops
