#include "tf_csr_ops/cc/core/spmm/links.h"

#include <variant>

#include "tf_csr_ops/cc/core/base/error.h"

namespace tf_csr_ops {
namespace {

// Also rejects what does not fit.
bool ActsAsOneMember(const NamedInput& s, const Shape& r, const Shape& c) {
  const Shape& shape = s.input.shape;
  if (r.cols() != c.cols()) {
    Reject("the inner dimensions of the dense operands, ", r.cols(), " and ", c.cols(), ", differ");
  }
  if (r.rows() != shape.rows() || c.rows() != shape.cols()) {
    Reject(s.name, " has shape ", shape,
           ", but the dense matrices along its rows and columns have ", r, " and ", c);
  }
  CheckHostFields(s.input, s.name);
  const int32_t members = Shape(CommonBatchDims({shape, r, c}), 1, 1).members();
  return c.members() == 1 && shape.members() == members && r.members() == members;
}

}  // namespace

Links::Links(const NamedInput& s, const Shape& r, const Shape& c)
    : Links(s, r, c, ActsAsOneMember(s, r, c)) {}

Links::Links(const NamedInput& s, const Shape& r, const Shape& c, bool as_one_member)
    : row_pointers(std::get<const int64_t*>(s.input.row_pointers)),
      cols(s.input.cols),
      nnz(s.input.nnz),
      members(as_one_member ? 1 : s.input.shape.members()),
      member_rows(as_one_member ? s.input.shape.tall_rows() : s.input.shape.rows()),
      tall_rows(s.input.shape.tall_rows()),
      columns(s.input.shape.cols()),
      width(r.cols()),
      pairing_(s.input.shape, r, c) {
  if (nnz > 0 && columns == 0) {
    Reject(s.name, " has ", nnz, " entries, but its shape ", s.input.shape, " has no columns");
  }
}

}  // namespace tf_csr_ops
