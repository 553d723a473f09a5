// tf_csr_ops._native: build information, and the core without TensorFlow, for tuning and tests.
#include <pybind11/pybind11.h>

#include <cstdlib>
#include <memory>
#include <string>
#include <thread>
#include <utility>

#include "tf_csr_ops/cc/build_info.h"
#include "tf_csr_ops/cc/core/cpu/spgemm.h"
#include "tf_csr_ops/cc/core/cuda/spgemm.h"
#include "tf_csr_ops/cc/core/cuda/support.h"
#include "tf_csr_ops/cc/pybind/arrays.h"

namespace tf_csr_ops {
namespace {

cpu::Device MakeCpuDevice(int threads) {
  if (threads < 1) Reject("threads must be positive, not ", threads);
  return {[](size_t bytes) { return std::shared_ptr<void>(std::malloc(bytes), std::free); },
          threads, [](auto closure) { std::thread(std::move(closure)).detach(); }};
}

void SpgemmOnGpu(const ArrayLibrary& library, const CsrInput& a, const CsrInput& b,
                 const SpgemmOptions& options, const SpgemmResult& result) {
#if TF_CSR_OPS_WITH_CUDA
  const auto allocate = [&](size_t bytes) {
    const auto array = std::make_shared<py::object>(library.Empty(bytes, py::str("uint8")));
    return std::shared_ptr<void>(array, library.Data(*array));
  };
  const cuda::Device device(allocate, reinterpret_cast<cuda::Stream>(library.CurrentStream()));
  cuda::Spgemm(device, a, b, options, result);
#else
  Fail(ErrorCode::kUnavailable, cuda::WhyUnusable(0));
#endif
}

py::tuple Spgemm(const py::tuple& a_parts, const py::tuple& b_parts, bool transpose_a,
                 bool transpose_b, bool adjoint_a, bool adjoint_b, const std::string& algorithm,
                 bool deterministic, int threads) {
  const ArrayLibrary library(a_parts[3]);
  const CsrInput a = library.ReadMatrix(a_parts, "a"), b = library.ReadMatrix(b_parts, "b");
  const SpgemmOptions options{TransformFromFlags(transpose_a, adjoint_a, "a"),
                              TransformFromFlags(transpose_b, adjoint_b, "b"),
                              AlgorithmFromName(algorithm, "algorithm"), deterministic};
  const Shape shape = SpgemmShape(a, b, options);

  const py::object row_pointers = library.Empty(shape.tall_rows() + int64_t{1}, py::str("int64"));
  py::object cols, values;
  const auto allocate_entries = [&](int64_t nnz) {
    cols = library.Empty(nnz, py::str("int32"));
    values = library.Empty(nnz, a_parts[3].attr("dtype"));
    return ResultEntries{static_cast<int32_t*>(library.Data(cols)), library.Data(values)};
  };
  const SpgemmResult result{static_cast<int64_t*>(library.Data(row_pointers)), allocate_entries};
  if (library.on_gpu()) {
    SpgemmOnGpu(library, a, b, options, result);
  } else {
    cpu::Spgemm(MakeCpuDevice(threads), a, b, options, result);
  }
  return py::make_tuple(py::tuple(py::cast(shape.dims())), row_pointers, cols, values);
}

void TranslateError(std::exception_ptr thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    PyObject* type = PyExc_RuntimeError;
    if (error.code() == ErrorCode::kInvalidArgument) type = PyExc_ValueError;
    if (error.code() == ErrorCode::kResourceExhausted) type = PyExc_MemoryError;
    py::set_error(type, error.what());
  }
}

}  // namespace

PYBIND11_MODULE(_native, module) {
  using py::literals::operator""_a;
  py::register_local_exception_translator(TranslateError);

  module.attr("TENSORFLOW_SERIES") = TF_CSR_OPS_TENSORFLOW_SERIES;
  module.attr("COMPILER_VERSION") = __VERSION__;
  module.attr("CUDA_VERSION") = TF_CSR_OPS_CUDA_VERSION;
  module.attr("CUDA_ARCHS") = TF_CSR_OPS_CUDA_ARCHS;
  module.attr("WITH_CUSPARSE") = static_cast<bool>(TF_CSR_OPS_WITH_CUSPARSE);

  module.def("why_gpu_unusable", cuda::WhyUnusable, "ordinal"_a);
  module.def("spgemm", Spgemm, "a"_a, "b"_a, py::kw_only(), "transpose_a"_a = false,
             "transpose_b"_a = false, "adjoint_a"_a = false, "adjoint_b"_a = false,
             "algorithm"_a = "auto", "deterministic"_a = false, "threads"_a = 1,
             "Multiplies two (shape, int64 row pointers, int32 columns, values) into another.");
}

}  // namespace tf_csr_ops
