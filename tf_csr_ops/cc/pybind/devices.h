// The core's devices, on NumPy's or CuPy's memory.
#pragma once

#include <cstdlib>
#include <memory>
#include <optional>
#include <thread>
#include <utility>

#include "tf_csr_ops/cc/build_info.h"
#include "tf_csr_ops/cc/core/device/cpu/device.h"
#include "tf_csr_ops/cc/core/device/cuda/device.h"
#include "tf_csr_ops/cc/core/device/cuda/support.h"
#include "tf_csr_ops/cc/pybind/arrays.h"

namespace tf_csr_ops {

struct CpuSettings {
  int threads;
  int vector_bytes = cpu::WidestVectorBytes();
};

inline cpu::Device MakeCpuDevice(CpuSettings settings) {
  if (settings.threads < 1) Reject("threads must be positive, not ", settings.threads);
  if (settings.vector_bytes < 16 || settings.vector_bytes > cpu::WidestVectorBytes()) {
    Reject("this processor has no vectors of ", settings.vector_bytes, " bytes");
  }
  return {[](size_t bytes) { return std::shared_ptr<void>(std::malloc(bytes), std::free); },
          settings.threads, [](auto closure) { std::thread(std::move(closure)).detach(); },
          settings.vector_bytes};
}

// Calls run(device) with the one that holds the library's arrays.
template <typename Run>
void OnDeviceOf(const ArrayLibrary& library, CpuSettings settings, Run run) {
  if (!library.on_gpu()) return run(MakeCpuDevice(settings));
#if TF_CSR_OPS_WITH_CUDA
  const py::object cuda = library.module().attr("cuda");
  const auto address_of = [](py::handle x) {
    return reinterpret_cast<void*>(x.attr("ptr").cast<uintptr_t>());
  };
  const auto allocate = [&](size_t bytes) -> std::shared_ptr<void> {
    try {
      const auto block = std::make_shared<py::object>(cuda.attr("alloc")(bytes));
      return {block, address_of(*block)};
    } catch (const py::error_already_set& error) {
      if (!error.matches(PyExc_MemoryError)) throw;
      return nullptr;  // This is how an Allocator says that it has no room.
    }
  };
  run(cuda::Device({allocate, allocate, [] { return std::nullopt; }},
                   static_cast<cuda::Stream>(address_of(cuda.attr("get_current_stream")()))));
#else
  Fail(ErrorCode::kUnavailable, cuda::WhyUnusable(0));
#endif
}

}  // namespace tf_csr_ops
