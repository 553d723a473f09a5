// The op layer: every op of the library, with no framework in it.
//
// An op's checks, its preparation of the operands and the shapes of its outputs are all here. So a
// binding has only three jobs: to describe its tensors as Inputs, to provide OutputBuffers, and to
// make a Device from its allocator and its threads or stream.
#pragma once

#include <string_view>
#include <vector>

#include "tf_csr_ops/cc/core/api/inputs.h"
#include "tf_csr_ops/cc/core/api/outputs.h"
#include "tf_csr_ops/cc/core/api/signature.h"
#include "tf_csr_ops/cc/core/base/error.h"

namespace tf_csr_ops::api {

// The part of an op that needs no device.
struct OpDeclaration {
  Signature signature;

  // Makes every check that needs no device, and gives the shape of each output. It reads the
  // inputs that decide shapes, and only the shapes of the others. So a binding that must allocate
  // its outputs ahead of the call, as a compiler does, can ask before any data exists. It can serve
  // the ops whose shapes have no kDependsOnData.
  OutputShapes (*output_shapes)(const Inputs& inputs);
};

template <typename Device>
struct Op : OpDeclaration {
  // Makes all checks, and computes the outputs. All other memory that it needs comes from the
  // device's allocator, and is given back before it returns unless an output has adopted it.
  void (*run)(const Device& device, const Inputs& inputs, OutputBuffers& buffers);
};

// What Op::run does with an op's definition, which op_list.h describes.
template <typename Definition, typename Device>
void CheckAndRun(const Definition& op, const Device& device, OutputBuffers& buffers) {
  Outputs outputs(op.in, op.Check(), buffers);
  op.Run(device, outputs);
}

// All ops of op_list.h. Device is cpu::Device or cuda::Device.
template <typename Device>
const std::vector<Op<Device>>& Ops();

// Rejects an unknown name.
template <typename Device>
const Op<Device>& FindOp(std::string_view name) {
  for (const Op<Device>& op : Ops<Device>()) {
    if (op.signature.name() == name) return op;
  }
  Reject("there is no op named '", name, "'");
}

}  // namespace tf_csr_ops::api
