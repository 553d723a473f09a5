// Eigen is optional: without its headers, this back end only reports that it is missing.
#include "tf_csr_ops/cc/core/spgemm/cpu/eigen_backend.h"

#include "tf_csr_ops/cc/core/base/error.h"

#if __has_include(<Eigen/SparseCore>)

#include <Eigen/SparseCore>
#include <algorithm>
#include <complex>
#include <cstring>

#include "tf_csr_ops/cc/core/format/format.h"

namespace tf_csr_ops::cpu {
namespace {

template <typename Scalar>
using Matrix = Eigen::SparseMatrix<Scalar, Eigen::RowMajor, int32_t>;

// The members of a matrix as Eigen takes them, with 32-bit row pointers that start at zero in each.
class Members {
 public:
  Members(const Device& device, const Csr& m)
      : m_(m),
        stride_(m.shape.rows() + int64_t{1}),
        row_pointers_(Allocate<int32_t>(device.allocator(), m.shape.members() * stride_)) {
    ToMemberRowPointers(device, m.shape, m.row_pointers.get(), row_pointers_.get(), nullptr);
  }

  template <typename Scalar>
  Eigen::Map<const Matrix<Scalar>> Map(int32_t member) const {
    const EntryRange entries = RowGroups::Members(m_)[member];
    return {m_.shape.rows(),
            m_.shape.cols(),
            entries.size(),
            row_pointers_.get() + member * stride_,
            m_.cols.get() + entries.begin,
            m_.values_as<Scalar>() + entries.begin};
  }

 private:
  const Csr& m_;
  int64_t stride_;  // The number of row pointers of one member.
  Array<int32_t> row_pointers_;
};

template <typename Scalar>
void MultiplyAs(const Device& device, const Product& product, const int64_t* row_pointers,
                ResultEntries entries) {
  const Shape shape = product.shape();
  const Members a(device, product.a), b(device, product.b);
  const Broadcast broadcast(product.a.shape, product.b.shape);
  device.RunTasks(shape.members(), [&](int64_t member, int) {
    const int64_t begin = row_pointers[member * shape.rows()];
    const int64_t nnz = row_pointers[(member + 1) * shape.rows()] - begin;
    if (nnz == 0) return;
    const Broadcast::Members source = broadcast(member);
    const Matrix<Scalar> c = a.Map<Scalar>(source.a) * b.Map<Scalar>(source.b);
    if (c.nonZeros() != nnz || !c.isCompressed()) {
      Fail(ErrorCode::kInternal, "Eigen gave ", c.nonZeros(), " entries in place of ", nnz);
    }
    std::copy_n(c.innerIndexPtr(), nnz, entries.cols + begin);
    std::copy_n(c.valuePtr(), nnz, static_cast<Scalar*>(entries.values) + begin);
  });
}

}  // namespace

void MultiplyWithEigen(const Device& device, const Product& product, const int64_t* row_pointers,
                       ResultEntries entries) {
  const auto multiply = [&](auto zero) {
    MultiplyAs<decltype(zero)>(device, product, row_pointers, entries);
  };
  if (product.a.dtype == DType::kFloat32) multiply(float{});
  if (product.a.dtype == DType::kFloat64) multiply(double{});
  if (product.a.dtype == DType::kComplex64) multiply(std::complex<float>{});
  if (product.a.dtype == DType::kComplex128) multiply(std::complex<double>{});
}

}  // namespace tf_csr_ops::cpu

#else

void tf_csr_ops::cpu::MultiplyWithEigen(const Device&, const Product&, const int64_t*,
                                        ResultEntries) {
  Fail(ErrorCode::kUnavailable, "this build has no Eigen back end: Eigen's headers were not found");
}

#endif
