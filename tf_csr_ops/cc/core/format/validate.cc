#include "tf_csr_ops/cc/core/format/validate.h"

#include <string>
#include <utility>

#include "tf_csr_ops/cc/core/base/error.h"

namespace tf_csr_ops {
namespace {

// `pointers` has count + 1 elements, which must rise from 0 to `total`.
template <typename Offset>
void CheckPointers(const Offset* pointers, int64_t count, int64_t total, const std::string& name) {
  if (pointers[0] != 0) Reject(name, " must start at 0, not ", pointers[0]);
  for (int64_t i = 1; i <= count; ++i) {
    if (pointers[i] < pointers[i - 1]) {
      Reject(name, " fall from ", pointers[i - 1], " to ", pointers[i], " at index ", i);
    }
  }
  if (pointers[count] != total) {
    Reject(name, " end at ", pointers[count], ", but there are ", total, " entries");
  }
}

}  // namespace

void CheckHostFields(const UncheckedCsr& input) {
  const std::string_view name = input.name;
  if (input.shape.tall_rows() == 0 && input.nnz > 0) {
    Reject(name, " has ", input.nnz, " entries, but its shape ", input.shape, " has no rows");
  }
  if (const auto* members = std::get_if<MemberRowPointers>(&input.row_pointers)) {
    CheckPointers(members->batch_pointers, input.shape.members(), input.nnz,
                  Concat("the batch pointers of ", name));
  }
}

void RejectColumn(int64_t entry, int64_t col, const Shape& shape, std::string_view name) {
  Reject("entry ", entry, " of ", name, " has column ", col, ", outside its shape ", shape);
}

void RejectMalformed(const UncheckedCsr& input) {
  const std::string_view name = input.name;
  const Shape& shape = input.shape;
  const std::string row_pointers = Concat("the row pointers of ", name);
  if (const auto* members = std::get_if<MemberRowPointers>(&input.row_pointers)) {
    for (int64_t m = 0; m < shape.members(); ++m) {
      CheckPointers(members->row_pointers + m * (shape.rows() + int64_t{1}), shape.rows(),
                    members->batch_pointers[m + 1] - members->batch_pointers[m],
                    shape.members() == 1 ? row_pointers : Concat(row_pointers, "[", m, "]"));
    }
  } else {
    CheckPointers(std::get<const int64_t*>(input.row_pointers), shape.tall_rows(), input.nnz,
                  row_pointers);
  }
  for (int64_t entry = 0; entry < input.nnz; ++entry) {
    if (input.cols[entry] < 0 || input.cols[entry] >= shape.cols()) {
      RejectColumn(entry, input.cols[entry], shape, name);
    }
  }
  Fail(ErrorCode::kInternal, name, " changed while it was being checked");
}

Csr AsCsr(const UncheckedCsr& input, Array<const int64_t> joined) {
  return Csr::AssumeValid(
      input.shape, input.dtype, input.nnz,
      joined ? std::move(joined) : Borrow(std::get<const int64_t*>(input.row_pointers)),
      Borrow(input.cols), Borrow(static_cast<const std::byte*>(input.values)));
}

}  // namespace tf_csr_ops
