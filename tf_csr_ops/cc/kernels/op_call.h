// One call of an op, from TensorFlow's terms to those of core/api and back.
#pragma once

#include <cstdint>
#include <memory>

#include "tensorflow/core/framework/op_kernel.h"
#include "tf_csr_ops/cc/core/api/inputs.h"
#include "tf_csr_ops/cc/core/api/outputs.h"
#include "tf_csr_ops/cc/kernels/tensors.h"

namespace tf_csr_ops {

// TensorFlow does not check that a tensor's size in bytes fits in 64 bits, so this refuses a
// tensor that is that large.
tensorflow::TensorShape CheckedTensorShape(const Dims& dims);

// Once, when a kernel is made.
api::Attributes ReadAttributes(const api::Signature& signature,
                               tensorflow::OpKernelConstruction* construction);

class OpCall : public api::OutputBuffers {
 public:
  OpCall(tensorflow::OpKernelContext* context, const api::Signature& signature,
         const api::Attributes& attributes);

  const api::Inputs& inputs() const { return inputs_; }
  tensorflow::OpKernelContext* context() const { return context_; }
  // They include all inputs of the op.
  LentTensors& lent();

  void* Allocate(int output, const Dims& dims) override;
  void Adopt(int output, std::shared_ptr<const void> array, int64_t count) override;
  bool IsUsed(int output) const override { return context_->output_required(output); }

 private:
  tensorflow::OpKernelContext* context_;
  LentTensors lent_;
  bool has_lent_inputs_ = false;
  api::Inputs inputs_;
};

}  // namespace tf_csr_ops
