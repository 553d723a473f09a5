// One call of an op: its inputs are read, and its outputs written, in the order of its definition.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "tensorflow/core/framework/node_def_util.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tf_csr_ops/cc/core/format/format.h"
#include "tf_csr_ops/cc/core/format/validate.h"
#include "tf_csr_ops/cc/kernels/context.h"
#include "tf_csr_ops/cc/kernels/tensors.h"

namespace tf_csr_ops {

// Rejects anything but a vector with a value for each of a matrix's entries.
void CheckValueCount(const tensorflow::Tensor& values, int64_t entries, std::string_view name);

std::vector<int64_t> DimsOf(const tensorflow::Tensor& tensor);

class OpCall {
 public:
  explicit OpCall(tensorflow::OpKernelContext* context) : context_(context) {}

  tensorflow::OpKernelContext* context() const { return context_; }
  LentTensors& lent() { return lent_; }

  template <typename T>
  T Attr(const char* name) const {
    T value;
    ThrowIfError(tensorflow::GetNodeAttr(context_->op_kernel().def(), name, &value));
    return value;
  }

  bool has_input() const { return next_input_ < context_->num_inputs(); }
  const tensorflow::Tensor& ReadTensor() { return context_->input(next_input_++); }
  // From a vector of int32 or int64 on the host.
  std::vector<int64_t> ReadIntegers(std::string_view name);
  std::vector<int64_t> ReadDims() { return ReadIntegers("a shape"); }
  // Lengths are checked here, and contents by Inspect. `cols` is null if they have 64 bits.
  NamedInput ReadMatrix(std::string_view name);
  NamedInput ReadPattern(std::string_view name, DType dtype = DType::kFloat32);
  CooIndices AsIndices(const tensorflow::Tensor& indices, const Shape& shape) const;

  void* WriteTensor(const std::vector<int64_t>& dims);
  // Null if nothing in the graph reads this output, which is then left empty.
  void* WriteTensorIfUsed(const std::vector<int64_t>& dims);
  void WriteArray(std::shared_ptr<const void> array, int64_t count);
  void WriteShape(const Shape& shape);
  void WriteMatrix(const Csr& m);
  void WritePattern(const Csr& m);

 private:
  NamedInput Read(std::string_view name, DType dtype, bool with_values);

  tensorflow::OpKernelContext* context_;
  LentTensors lent_;
  int next_input_ = 0, next_output_ = 0;
};

}  // namespace tf_csr_ops
