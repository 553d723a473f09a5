// tf_csr_ops._native: build information, and the core without TensorFlow, for tuning and tests.
#include <pybind11/functional.h>
#include <pybind11/pybind11.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tf_csr_ops/cc/build_info.h"
#include "tf_csr_ops/cc/core/device/cuda/support.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/spgemm.h"
#include "tf_csr_ops/cc/core/spgemm/cuda/spgemm.h"
#include "tf_csr_ops/cc/core/spmm/cpu/spmm.h"
#include "tf_csr_ops/cc/core/spmm/cuda/spmm.h"
#include "tf_csr_ops/cc/pybind/arrays.h"
#include "tf_csr_ops/cc/pybind/devices.h"

namespace tf_csr_ops {
namespace {

py::tuple MultiplySparse(const py::tuple& a_parts, const py::tuple& b_parts, bool transpose_a,
                         bool transpose_b, bool adjoint_a, bool adjoint_b,
                         const std::string& algorithm, bool deterministic, int threads,
                         int vector_bytes, const std::optional<py::dict>& tally) {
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
  const auto adopt_entries = [&](int64_t nnz, auto formed_cols, auto formed_values) {
    cols = AsNumPy(formed_cols, nnz, py::str("int32"));
    values = AsNumPy(formed_values, nnz, a_parts[3].attr("dtype"));
  };
  SpgemmResult result{static_cast<int64_t*>(library.Data(row_pointers)), allocate_entries,
                      adopt_entries};
  RowTally rows;
  if (tally) result.tally = &rows;
  OnDeviceOf(library, {threads, vector_bytes},
             [&](const auto& device) { Spgemm(device, a, b, options, result); });
  if (tally) tally->attr("update")(rows);
  return py::make_tuple(py::tuple(py::cast(shape.dims())), row_pointers, cols, values);
}

// Functions below check their arguments once, and give a call that allocates and computes the
// result. Reading them from Python each time would take longer than a small product.
using Call = std::function<py::object()>;

DenseInput AsInput(const DenseArray& array) { return {Shape(array.dims), array.elements}; }

Call PrepareSpmm(const py::tuple& a_parts, const py::object& b_array, bool transpose_a,
                 bool deterministic, int threads, int vector_bytes) {
  const ArrayLibrary library(b_array);
  const NamedInput a{library.ReadMatrix(a_parts, "a"), "a"};
  const DenseInput b = AsInput(library.ReadDense(b_array, a.input.dtype, "b"));
  const Shape shape = ProductShape(a.input.shape, transpose_a, b.shape, false);
  return [=, dtype = py::object(b_array.attr("dtype"))] {
    const py::object result = library.Empty(shape.dims(), dtype);
    OnDeviceOf(library, {threads, vector_bytes}, [&](const auto& device) {
      Spmm(device, a, b, {transpose_a, deterministic}, {shape, library.Data(result)});
    });
    return result;
  };
}

Call PrepareSddmm(const py::tuple& mask_parts, const py::object& x_array, const py::object& y_array,
                  int threads, int vector_bytes) {
  const ArrayLibrary library(x_array);
  const NamedInput mask{library.ReadMatrix(mask_parts, "the mask"), "the mask"};
  const DenseInput x = AsInput(library.ReadDense(x_array, mask.input.dtype, "x"));
  const DenseInput y = AsInput(library.ReadDense(y_array, mask.input.dtype, "y"));
  return [=, dtype = py::object(x_array.attr("dtype"))] {
    const py::object result = library.Empty(mask.input.nnz, dtype);
    OnDeviceOf(library, {threads, vector_bytes},
               [&](const auto& device) { Sddmm(device, mask, x, y, library.Data(result)); });
    return result;
  };
}

Call PrepareSegmentMatmul(const py::object& x_array, const std::vector<int64_t>& ptr,
                          const py::object& weights_array, bool allow_tf32, int threads,
                          int vector_bytes) {
  const ArrayLibrary library(x_array);
  const DType dtype = library.DTypeOf(x_array);
  const DenseArray x = library.ReadDense(x_array, dtype, "x"),
                   weights = library.ReadDense(weights_array, dtype, "weights");
  return [=, array_dtype = py::object(x_array.attr("dtype"))] {
    py::object result;
    const auto allocate = [&](const auto& dims) {
      return library.Data(result = library.Empty(dims, array_dtype));
    };
    const GemmGroup group{dtype, GemmForm::kPlain, allow_tf32,
                          SegmentProducts(dtype, x, ptr, weights, false, allocate)};
    OnDeviceOf(library, {threads, vector_bytes},
               [&](const auto& device) { MultiplyGroup(device, group); });
    return result;
  };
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
  module.attr("VECTOR_BYTES") = cpu::WidestVectorBytes();

  const auto threads = "threads"_a = 1, vector_bytes = "vector_bytes"_a = cpu::WidestVectorBytes();
  module.def("why_gpu_unusable", cuda::WhyUnusable, "ordinal"_a);
  module.def("spgemm", MultiplySparse, "a"_a, "b"_a, py::kw_only(), "transpose_a"_a = false,
             "transpose_b"_a = false, "adjoint_a"_a = false, "adjoint_b"_a = false,
             "algorithm"_a = "auto", "deterministic"_a = false, threads, vector_bytes,
             "tally"_a = py::none(),
             "Multiplies two (shape, int64 row pointers, int32 columns, values) into another. A "
             "Counter given as `tally` is told how many rows went to each accumulator.");

  module.def("prepare_spmm", PrepareSpmm, py::keep_alive<0, 1>(), py::keep_alive<0, 2>(), "a"_a,
             "b"_a, py::kw_only(), "transpose_a"_a = false, "deterministic"_a = false, threads,
             vector_bytes);
  module.def("prepare_sddmm", PrepareSddmm, py::keep_alive<0, 1>(), py::keep_alive<0, 2>(),
             py::keep_alive<0, 3>(), "mask"_a, "x"_a, "y"_a, py::kw_only(), threads, vector_bytes);
  module.def("prepare_segment_matmul", PrepareSegmentMatmul, py::keep_alive<0, 1>(),
             py::keep_alive<0, 3>(), "x"_a, "ptr"_a, "weights"_a, py::kw_only(),
             "allow_tf32"_a = false, threads, vector_bytes);
}

}  // namespace tf_csr_ops
