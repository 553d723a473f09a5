// What AddN and ZerosLike do with a CSRSparseMatrix, which is how gradients are accumulated.
//
// TensorFlow's conversions match a gradient's values with the operand's by position, so both of
// these must keep the stored order of the entries. On the CPU, TensorFlow has neither. On the GPU,
// its sum expects sorted rows and its zeros have no entries, so ours replace them.
#pragma once

#include <cstddef>
#include <utility>

#include "tensorflow/core/framework/variant_op_registry.h"
#include "tf_csr_ops/cc/core/format/format.h"
#include "tf_csr_ops/cc/core/structure/structure.h"
#include "tf_csr_ops/cc/kernels/context.h"
#include "tf_csr_ops/cc/kernels/variant.h"

namespace tf_csr_ops {

template <auto make_device>
absl::Status AddVariants(tensorflow::OpKernelContext* context, const tensorflow::Variant& a,
                         const tensorflow::Variant& b, tensorflow::Variant* sum) {
  return RunCore([&] {
    const auto device = make_device(context);
    LentTensors lent;
    const auto operands = Validate(device, {ReadVariant(a, "a", lent), ReadVariant(b, "b", lent)});
    ToVariant(context, device, AddInStoredOrder(device, operands[0], operands[1]), lent, sum);
  });
}

template <auto make_device>
absl::Status ZerosLikeVariant(tensorflow::OpKernelContext* context,
                              const tensorflow::Variant& variant, tensorflow::Variant* zeros) {
  return RunCore([&] {
    const auto device = make_device(context);
    LentTensors lent;
    const Csr m = Validate(device, {ReadVariant(variant, "the variant", lent)})[0].matrix;
    const size_t bytes = m.nnz * SizeOf(m.dtype);
    const auto values = Allocate<std::byte>(device.allocator(), bytes);
    device.Zero(values.get(), bytes);
    ToVariant(context, device, m.WithValues(values), lent, zeros);
  });
}

// Where `can_serve` says no, what was registered before still runs.
template <auto make_device>
void RegisterVariantArithmetic(const char* device_type,
                               bool (*can_serve)(const tensorflow::DeviceBase&)) {
  auto& registry = *tensorflow::UnaryVariantOpRegistry::Global();
  const auto replace = [&](auto* registered, auto ours) {
    *registered = [=, stock = std::move(*registered)](auto* context, const auto&... arguments) {
      return can_serve(*context->device()) ? ours(context, arguments...)
                                           : stock(context, arguments...);
    };
  };
  // Registering a second time would abort the process.
  constexpr auto kAdd = tensorflow::ADD_VARIANT_BINARY_OP;
  if (auto* add = registry.GetBinaryOpFn(kAdd, device_type, VariantTypeIndex())) {
    replace(add, AddVariants<make_device>);
  } else {
    registry.RegisterBinaryOpFn(kAdd, device_type, VariantTypeIndex(), AddVariants<make_device>);
  }
  constexpr auto kZeros = tensorflow::ZEROS_LIKE_VARIANT_UNARY_OP;
  if (auto* zeros = registry.GetUnaryOpFn(kZeros, device_type, VariantTypeIndex())) {
    replace(zeros, ZerosLikeVariant<make_device>);
  } else {
    registry.RegisterUnaryOpFn(kZeros, device_type, VariantTypeIndex(),
                               ZerosLikeVariant<make_device>);
  }
}

}  // namespace tf_csr_ops
