// The core's arrays and dtypes as TensorFlow's, without copies.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "tensorflow/core/framework/tensor.h"
#include "tf_csr_ops/cc/core/api/signature.h"
#include "tf_csr_ops/cc/core/base/scalar.h"

namespace tf_csr_ops {

// The attributes in which TensorFlow holds the first three fields of api::Attributes.
inline constexpr char kDTypeAttribute[] = "T", kIndexTypeAttribute[] = "Tindices",
                      kListLengthAttribute[] = "N";

DType CoreDType(tensorflow::DataType dtype);
tensorflow::DataType TensorFlowDType(DType dtype);
// For a type that is the same in every call, so neither kValue nor kIndex.
tensorflow::DataType TensorFlowDType(api::ElementType type);

// The tensors that an op has lent to the core, whose results may point into them.
class LentTensors {
 public:
  template <typename T = void>
  const T* Lend(const tensorflow::Tensor& tensor) {
    return static_cast<const T*>(tensors_.emplace_back(tensor).data());
  }

  // A vector on `array`, which either owns its memory or is one of the lent tensors.
  tensorflow::Tensor AsTensor(std::shared_ptr<const void> array, tensorflow::DataType dtype,
                              int64_t count) const;

 private:
  std::vector<tensorflow::Tensor> tensors_;
};

}  // namespace tf_csr_ops
