// Gives a GPU handler the allocator of the function that XLA is running, as the core's Allocator.
//
// It is TensorFlow's pool for that GPU. XLA's own wrapper, ffi::ScratchAllocator, would hold every
// block until the handler returns, where the kernels give each back as soon as they can.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "tf_csr_ops/cc/core/base/memory.h"
#include "xla/ffi/api/ffi.h"

namespace tf_csr_ops::compiled {

struct GpuAllocator {};  // A handler asks for it by `Ctx<GpuAllocator>()`.

}  // namespace tf_csr_ops::compiled

template <>
struct xla::ffi::CtxDecoding<tf_csr_ops::compiled::GpuAllocator> {
  using Type = tf_csr_ops::Allocator;

  // The context's type has another name in each version of TensorFlow.
  template <typename Context>
  static std::optional<Type> Decode(const XLA_FFI_Api* api, Context* context, DiagnosticEngine&) {
    const auto succeeded = [api](XLA_FFI_Error* error) {
      if (error) internal::DestroyError(api, error);
      return !error;
    };
    return [=](size_t bytes) -> std::shared_ptr<void> {
      // XLA refuses to promise more, but TensorFlow's pool aligns every block to 256 bytes.
      constexpr size_t kAlignment = 16;
      XLA_FFI_DeviceMemory_Allocate_Args request{XLA_FFI_DeviceMemory_Allocate_Args_STRUCT_SIZE,
                                                 /*extension_start=*/nullptr, context, bytes,
                                                 kAlignment};
      if (!succeeded(api->XLA_FFI_DeviceMemory_Allocate(&request))) return nullptr;
      return {request.data, [=](void* block) {
                XLA_FFI_DeviceMemory_Free_Args release{XLA_FFI_DeviceMemory_Free_Args_STRUCT_SIZE,
                                                       /*extension_start=*/nullptr, context, bytes,
                                                       block};
                succeeded(api->XLA_FFI_DeviceMemory_Free(&release));
              }};
    };
  }
};
