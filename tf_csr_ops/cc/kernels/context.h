// An op's errors and memory, in the core's terms.
#pragma once

#include <exception>
#include <memory>
#include <new>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/platform/denormal.h"
#include "tf_csr_ops/cc/core/base/error.h"
#include "tf_csr_ops/cc/core/base/memory.h"
#include "tf_csr_ops/cc/core/device/cpu/memory_limit.h"

namespace tf_csr_ops {

using KernelFactory = tensorflow::OpKernel* (*)(tensorflow::OpKernelConstruction*);

inline void ThrowIfError(const absl::Status& status) {
  if (!status.ok()) throw status;
}

// TensorFlow has no exceptions, so every call into the core goes through here.
template <typename Body>
absl::Status RunCore(Body body) {
  // The pool's threads flush subnormal numbers to zero. This one must too, or a sum would depend on
  // the thread that forms it.
  const tensorflow::port::ScopedFlushDenormal flush;
  try {
    body();
    return absl::OkStatus();
  } catch (const absl::Status& status) {
    return status;
  } catch (const Error& error) {
    switch (error.code()) {
      case ErrorCode::kInvalidArgument:
        return absl::InvalidArgumentError(error.what());
      case ErrorCode::kResourceExhausted:
        return absl::ResourceExhaustedError(error.what());
      case ErrorCode::kUnavailable:  // TensorFlow takes UNAVAILABLE for a network fault.
        return absl::FailedPreconditionError(error.what());
      case ErrorCode::kCancelled:
        return absl::CancelledError(error.what());
      case ErrorCode::kInternal:
        break;
    }
    return absl::InternalError(error.what());
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("out of host memory");
  } catch (const std::exception& error) {
    return absl::InternalError(error.what());
  }
}

// An allocation on the host can also fail below the limit on memory, because of what else is in
// use. TensorFlow's message would then not say which limit to raise.
inline absl::Status WithMemoryLimit(absl::Status status) {
  if (!absl::IsResourceExhausted(status)) return status;
  const MemoryLimit limit = cpu::LowestMemoryLimit();
  if (absl::StrContains(status.message(), limit.name)) return status;
  return absl::ResourceExhaustedError(Concat(status.message(), "; ", limit.name, " is ",
                                             limit.bytes, " bytes, of which some are in use"));
}

// Runs the body of an op's Compute, and reports its error to TensorFlow.
template <typename Body>
void RunOp(tensorflow::OpKernelContext* context, Body body) {
  const absl::Status status = RunCore(body);
  const bool on_gpu = context->device()->tensorflow_accelerator_device_info();
  OP_REQUIRES_OK(context, on_gpu ? status : WithMemoryLimit(status));
}

inline tensorflow::Tensor AllocateVector(tensorflow::OpKernelContext* context,
                                         tensorflow::DataType dtype, int64_t count,
                                         tensorflow::AllocatorAttributes where = {}) {
  tensorflow::Tensor tensor;
  ThrowIfError(context->allocate_temp(dtype, {count}, &tensor, where));
  return tensor;
}

// If `waits`, a full pool waits ten seconds for other ops to free memory before it gives up.
inline Allocator CoreAllocator(tensorflow::Allocator* allocator, bool waits = true) {
  return [allocator, waits](size_t bytes) -> std::shared_ptr<void> {
    tensorflow::AllocationAttributes attributes;
    attributes.retry_on_failure = waits;
    void* block =
        allocator->AllocateRaw(tensorflow::Allocator::kAllocatorAlignment, bytes, attributes);
    if (!block) return nullptr;
    return {block, [allocator](void* block) { allocator->DeallocateRaw(block); }};
  };
}

inline Allocator DeviceAllocator(tensorflow::OpKernelContext* context, bool waits = true) {
  return CoreAllocator(context->get_allocator({}), waits);
}

}  // namespace tf_csr_ops
