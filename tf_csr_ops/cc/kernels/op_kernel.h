// The one OpKernel behind all our ops, and its registration.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <type_traits>

#include "tensorflow/core/framework/kernel_def_builder.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tf_csr_ops/cc/core/api/api.h"
#include "tf_csr_ops/cc/kernels/context.h"
#include "tf_csr_ops/cc/kernels/op_call.h"
#include "tf_csr_ops/cc/kernels/variant_ops.h"

namespace tf_csr_ops {

// `make_device` gives the core's Device for a call.
template <auto make_device>
class Kernel : public tensorflow::OpKernel {
 public:
  explicit Kernel(tensorflow::OpKernelConstruction* construction)
      : OpKernel(construction), op_(Table().at(type_string())) {
    OP_REQUIRES_OK(construction,
                   RunCore([&] { attributes_ = ReadAttributes(op_.signature, construction); }));
  }

  void Compute(tensorflow::OpKernelContext* context) override {
    RunOp(context, [&] {
      OpCall call(context, op_.signature, attributes_);
      op_.run(make_device(context), call.inputs(), call);
    });
  }

  static void RegisterAll(const char* device_type, KernelFactory create) {
    for (const auto& [name, op] : Table()) {
      tensorflow::KernelDefBuilder definition(name.c_str());
      definition.Device(device_type);
      for (const auto* tensors : {&op.signature.inputs(), &op.signature.outputs()}) {
        for (const api::TensorSpec& tensor : *tensors) {
          if (tensor.memory == api::Memory::kHost) definition.HostMemory(tensor.name.c_str());
        }
      }
      tensorflow::kernel_factory::OpKernelRegistrar(definition.Build(), "tf_csr_ops::Kernel",
                                                    create);
    }
  }

 private:
  using Device = std::invoke_result_t<decltype(make_device), tensorflow::OpKernelContext*>;

  struct Op {
    api::Signature signature;
    std::function<void(const Device&, const api::Inputs&, OpCall&)> run;
  };

  // The ops of the core, and the three that convert TensorFlow's variant.
  static const std::map<std::string, Op>& Table() {
    static const auto* table = [] {
      auto* ops = new std::map<std::string, Op>;  // Kernels may outlive static destructors.
      const auto add = [&](const auto& op) {
        ops->emplace(op.signature.name(), Op{op.signature, op.run});
      };
      for (const auto& op : api::Ops<Device>()) add(op);
      for (const auto& op : VariantOps<Device>()) add(op);
      return ops;
    }();
    return *table;
  }

  const Op& op_;
  api::Attributes attributes_;
};

}  // namespace tf_csr_ops
