// The ops that convert between a matrix and TensorFlow's CSRSparseMatrix variant. They are declared
// like those of core/api, but are kept here because no other binding has a variant.
#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "tf_csr_ops/cc/core/api/inputs.h"
#include "tf_csr_ops/cc/core/api/outputs.h"
#include "tf_csr_ops/cc/core/format/format.h"
#include "tf_csr_ops/cc/core/structure/structure.h"
#include "tf_csr_ops/cc/kernels/op_call.h"
#include "tf_csr_ops/cc/kernels/variant.h"

namespace tf_csr_ops {

// For an op whose first input is a variant.
inline UncheckedCsr ReadVariantInput(const api::Inputs& in, OpCall& call) {
  return ReadVariant(call.context()->input(0), TensorFlowDType(in.dtype()), "the variant",
                     call.lent());
}

template <typename Device>
void RunFromVariant(const Device& device, const api::Inputs& in, OpCall& call) {
  const UncheckedCsr m = ReadVariantInput(in, call);
  api::Outputs(in, api::MatrixShapes(m.shape), call).AdoptMatrix(Canonical(device, m));
}

template <typename Device>
void RunToVariant(const Device& device, const api::Inputs& in, OpCall& call) {
  const CanonicalCsr m = Canonical(device, in.Matrix("m"));
  ToVariant(call.context(), device, m, call.lent(), AllocateVariantOutput(call.context()));
}

// TfCsrSample on the pattern of `like`, in its stored order, as a variant.
template <typename Device>
void RunSampleToVariant(const Device& device, const api::Inputs& in, OpCall& call) {
  const auto [like, m] = ValidateTogether(device, ReadVariantInput(in, call), in.Matrix("m"));
  const Csr& pattern = like.matrix;
  CheckSample(m.matrix.shape, pattern.shape);
  const auto values = Allocate<std::byte>(device.allocator(), pattern.nnz * SizeOf(pattern.dtype));
  Sample(device, Canonical(device, m), pattern, values.get());
  ToVariant(call.context(), device, pattern.WithValues(values), call.lent(),
            AllocateVariantOutput(call.context()));
}

template <typename Device>
struct VariantOp {
  api::Signature signature;
  void (*run)(const Device&, const api::Inputs&, OpCall&);
};

template <typename Device>
std::vector<VariantOp<Device>> VariantOps() {
  const auto named = [](std::string name) {
    return api::Signature(std::move(name))
        .DTypes({DType::kFloat32, DType::kFloat64, DType::kComplex64, DType::kComplex128});
  };
  constexpr auto kVariant = api::ElementType::kOpaque;
  return {
      {named("TfCsrFromVariant").Input("variant", kVariant).GivesMatrix(), RunFromVariant},
      {named("TfCsrToVariant").Matrix("m", "the matrix").Gives({"variant", kVariant}),
       RunToVariant},
      {named("TfCsrSampleToVariant")
           .Input("like", kVariant)
           .Matrix("m", "the matrix")
           .Gives({"variant", kVariant}),
       RunSampleToVariant},
  };
}

}  // namespace tf_csr_ops
