// TensorFlow's own GPU kernel, for the GPUs that this build cannot serve.
#pragma once

#include <iterator>
#include <map>
#include <memory>
#include <utility>

#include "tensorflow/core/framework/node_def_util.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/public/version.h"
#include "tf_csr_ops/cc/kernels/override.h"

namespace tf_csr_ops {

// Whether a GPU can be served is best asked when it is first used: at load time, asking would
// initialise CUDA before the program has configured it. But once our kernel is registered,
// TensorFlow has no way to ask for its own. So this makes one for each set of attributes first.
class StockGpuKernels {
 public:
  StockGpuKernels() {
    for (const tensorflow::DataType dtype : kVariantDTypes) {
      for (int flags = 0; flags < 1 << std::size(kFlags); ++flags) {
        // An operand cannot be both transposed and adjoint. Its two flags are neighbouring bits.
        const bool conflict = flags & flags >> 1 & 0b0101;
        if (!conflict) kernels_[{dtype, flags}] = Create(dtype, flags);
      }
    }
  }

  tensorflow::OpKernel* Lend(tensorflow::OpKernelConstruction* construction) const {
    const auto& attributes = construction->def().attr();
    int flags = 0;
    for (size_t i = 0; i < std::size(kFlags); ++i) flags |= attributes.at(kFlags[i]).b() << i;
    const auto found = kernels_.find({attributes.at("type").type(), flags});
    return new Borrower(construction, found == kernels_.end() ? nullptr : found->second.get());
  }

 private:
  static constexpr const char* kFlags[] = {"transpose_a", "adjoint_a", "transpose_b", "adjoint_b"};

  // Nodes can share a stock kernel, which keeps no state but its attributes.
  class Borrower : public tensorflow::OpKernel {
   public:
    Borrower(tensorflow::OpKernelConstruction* construction, tensorflow::OpKernel* stock)
        : OpKernel(construction), stock_(stock) {
      OP_REQUIRES(construction, stock,
                  absl::InvalidArgumentError(absl::StrCat("TensorFlow has no GPU kernel for ",
                                                          tensorflow::SummarizeNodeDef(def()))));
    }

    void Compute(tensorflow::OpKernelContext* context) override { stock_->Compute(context); }

   private:
    tensorflow::OpKernel* stock_;
  };

  static std::unique_ptr<tensorflow::OpKernel> Create(tensorflow::DataType dtype, int flags) {
    tensorflow::NodeDef node;
    node.set_name(kSpgemmOp);
    node.set_op(kSpgemmOp);
    node.add_input("a");
    node.add_input("b");
    tensorflow::AddNodeAttr("type", dtype, &node);
    for (size_t i = 0; i < std::size(kFlags); ++i) {
      tensorflow::AddNodeAttr(kFlags[i], (flags >> i & 1) != 0, &node);
    }
    absl::Status status;  // On failure the kernel is null, which a Borrower reports.
    return tensorflow::CreateOpKernel(tensorflow::DEVICE_GPU, nullptr, nullptr, node,
                                      TF_GRAPH_DEF_VERSION, &status);
  }

  // By dtype and a bit for each of kFlags.
  std::map<std::pair<tensorflow::DataType, int>, std::unique_ptr<tensorflow::OpKernel>> kernels_;
};

}  // namespace tf_csr_ops
