// TensorFlow's CSRSparseMatrix variant, to and from the core's types.
#pragma once

#include <cstdint>
#include <limits>
#include <string_view>

#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/tensor.h"
#include "tensorflow/core/framework/type_index.h"
#include "tensorflow/core/framework/variant.h"
#include "tf_csr_ops/cc/core/format/format.h"
#include "tf_csr_ops/cc/kernels/tensors.h"

namespace tf_csr_ops {

inline constexpr int64_t kMaxVariantEntries = std::numeric_limits<int32_t>::max();

tensorflow::TypeIndex VariantTypeIndex();

// Rejects anything but a CSRSparseMatrix, whose arrays are then lent to the result.
UncheckedCsr ReadVariant(const tensorflow::Variant& variant, std::string_view name,
                         LentTensors& lent);
// Also rejects a tensor that is not a scalar, and a matrix that is not of `dtype`.
UncheckedCsr ReadVariant(const tensorflow::Tensor& tensor, tensorflow::DataType dtype,
                         std::string_view name, LentTensors& lent);

// Builds a matrix on an op's device.
class VariantWriter {
 public:
  // Rejects a rank or a number of entries that the variant cannot hold.
  VariantWriter(tensorflow::OpKernelContext* context, const Shape& shape, int64_t nnz);

  // Converts the row pointers, which for a batch on the GPU waits for the stream.
  template <typename Device>
  void Finish(const Device& device, const int64_t* running_row_pointers,
              const tensorflow::Tensor& cols, const tensorflow::Tensor& values,
              tensorflow::Variant* variant) {
    // A single member's batch pointers are known already.
    ToMemberRowPointers(device, shape_, running_row_pointers, Indices(row_pointers_),
                        shape_.members() > 1 ? Indices(batch_pointers_) : nullptr);
    Assemble(cols, values, variant);
  }

 private:
  void Assemble(const tensorflow::Tensor& cols, const tensorflow::Tensor& values,
                tensorflow::Variant* variant) const;

  static int32_t* Indices(tensorflow::Tensor& tensor) { return tensor.vec<int32_t>().data(); }

  Shape shape_;
  tensorflow::Tensor dense_shape_, batch_pointers_, row_pointers_;
};

// Shares the columns and values of `m`, which need not be canonical.
template <typename Device>
void ToVariant(tensorflow::OpKernelContext* context, const Device& device, const Csr& m,
               const LentTensors& lent, tensorflow::Variant* variant) {
  VariantWriter(context, m.shape, m.nnz)
      .Finish(device, m.row_pointers.get(), lent.AsTensor(m.cols, tensorflow::DT_INT32, m.nnz),
              lent.AsTensor(m.values, TensorFlowDType(m.dtype), m.nnz), variant);
}

// Allocates the variant that is an op's only output.
tensorflow::Variant* AllocateVariantOutput(tensorflow::OpKernelContext* context);

}  // namespace tf_csr_ops
