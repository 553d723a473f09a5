// TensorFlow's CSRSparseMatrix variant, to and from the core's types.
#pragma once

#include <cstdint>
#include <string_view>

#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/tensor.h"
#include "tf_csr_ops/cc/core/csr.h"
#include "tf_csr_ops/cc/core/spgemm.h"

namespace tf_csr_ops {

// Rejects anything but a scalar CSRSparseMatrix of `dtype`. The result points into `tensor`.
CsrInput ReadVariant(const tensorflow::Tensor& tensor, tensorflow::DataType dtype,
                     std::string_view name);

// Allocates a matrix on an op's device, and then makes it the op's output.
class VariantWriter {
 public:
  // Rejects more entries than the variant can index, before it allocates anything.
  VariantWriter(tensorflow::OpKernelContext* context, const Shape& shape,
                tensorflow::DataType dtype, int64_t nnz);

  int32_t* row_pointers() { return static_cast<int32_t*>(row_pointers_.data()); }
  ResultEntries entries() { return {static_cast<int32_t*>(cols_.data()), values_.data()}; }
  // On the host. Null for a single member, whose batch pointers are known already.
  int32_t* missing_batch_pointers();

  void SetOutput(int index);

 private:
  tensorflow::OpKernelContext* context_;
  tensorflow::Tensor dense_shape_, batch_pointers_, row_pointers_, cols_, values_;
};

}  // namespace tf_csr_ops
