// Our kernel for TensorFlow's own op SparseMatrixSparseMatMul, on either device.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <optional>

#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/util/determinism.h"
#include "tf_csr_ops/cc/core/spgemm/spgemm.h"
#include "tf_csr_ops/cc/kernels/context.h"
#include "tf_csr_ops/cc/kernels/variant.h"

namespace tf_csr_ops {

// `make_device` gives the core's Device for a call.
template <auto make_device>
class SpgemmOp : public tensorflow::OpKernel {
 public:
  explicit SpgemmOp(tensorflow::OpKernelConstruction* construction) : OpKernel(construction) {
    const auto flag = [&](const char* name) {
      bool value;
      ThrowIfError(construction->GetAttr(name, &value));
      return value;
    };
    const absl::Status status = RunCore([&] {
      ThrowIfError(construction->GetAttr("type", &dtype_));
      transform_a_ = TransformFromFlags(flag("transpose_a"), flag("adjoint_a"), "a");
      transform_b_ = TransformFromFlags(flag("transpose_b"), flag("adjoint_b"), "b");
    });
    OP_REQUIRES_OK(construction, status);
  }

  void Compute(tensorflow::OpKernelContext* context) override {
    RunOp(context, [&] { Multiply(context); });
  }

 private:
  // Read at each call: TensorFlow caches kernels, which would pin the first value seen.
  static Algorithm AlgorithmFromEnvironment() {
    constexpr const char* kVariable = "TF_CSR_OPS_ALGORITHM";
    const char* name = std::getenv(kVariable);
    return name && *name ? AlgorithmFromName(name, kVariable) : Algorithm::kAuto;
  }

  void Multiply(tensorflow::OpKernelContext* context) const {
    const SpgemmOptions options{transform_a_, transform_b_, AlgorithmFromEnvironment(),
                                tensorflow::OpDeterminismRequired()};
    LentTensors lent;
    const UncheckedCsr a = ReadVariant(context->input(0), dtype_, "a", lent);
    const UncheckedCsr b = ReadVariant(context->input(1), dtype_, "b", lent);
    const Shape shape = SpgemmShape(a, b, options);

    const auto device = make_device(context);
    const auto running = Allocate<int64_t>(device.allocator(), shape.tall_rows() + int64_t{1});
    std::optional<VariantWriter> writer;
    tensorflow::Tensor cols, values;
    const auto allocate_entries = [&](int64_t nnz) {
      writer.emplace(context, shape, nnz);
      cols = AllocateVector(context, tensorflow::DT_INT32, nnz);
      values = AllocateVector(context, dtype_, nnz);
      return ResultEntries{static_cast<int32_t*>(cols.data()), values.data()};
    };
    const auto adopt_entries = [&](int64_t nnz, auto formed_cols, auto formed_values) {
      writer.emplace(context, shape, nnz);
      cols = lent.AsTensor(formed_cols, tensorflow::DT_INT32, nnz);
      values = lent.AsTensor(formed_values, dtype_, nnz);
    };
    Spgemm(device, a, b, options,
           {running.get(), allocate_entries, adopt_entries, kMaxVariantEntries});
    writer->Finish(device, running.get(), cols, values, AllocateVariantOutput(context));
  }

  tensorflow::DataType dtype_;
  Transform transform_a_, transform_b_;
};

}  // namespace tf_csr_ops
