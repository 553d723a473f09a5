// tf_csr_ops._native: build information, and the core without TensorFlow, for tuning and tests.
#include <pybind11/functional.h>
#include <pybind11/pybind11.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>

#include "tf_csr_ops/cc/build_info.h"
#include "tf_csr_ops/cc/core/api/api.h"
#include "tf_csr_ops/cc/core/api/spgemm_ops.h"
#include "tf_csr_ops/cc/core/device/cuda/support.h"
#include "tf_csr_ops/cc/pybind/call.h"
#include "tf_csr_ops/cc/pybind/devices.h"

namespace tf_csr_ops {
namespace {

using py::literals::operator""_a;

using Call = std::function<py::object()>;

// Any op of the core. The call that it returns allocates and computes the outputs.
Call Prepare(const std::string& name, bool deterministic, bool allow_tf32, int threads,
             int vector_bytes, const py::kwargs& named) {
  const api::Op<cpu::Device>& op = api::FindOp<cpu::Device>(name);
  const auto arguments = std::make_shared<const Arguments>(
      op.signature, named, api::Settings{deterministic, allow_tf32});
  op.output_shapes(arguments->inputs());  // For its checks, so that they fail here and not later.
  return [=] {
    Results results(*arguments);
    OnDeviceOf(arguments->library(), {threads, vector_bytes}, [&](const auto& device) {
      using Device = std::decay_t<decltype(device)>;
      api::FindOp<Device>(name).run(device, arguments->inputs(), results);
    });
    return results.Take();
  };
}

// TfCsrMatMul with a tally of the rows, for the tests. Like TensorFlow's own op, it also has
// adjoint flags, and takes the name of the other device's vendor to mean "auto".
py::tuple MultiplySparse(const py::tuple& a, const py::tuple& b, bool transpose_a, bool transpose_b,
                         bool adjoint_a, bool adjoint_b, const std::string& algorithm,
                         bool deterministic, int threads, int vector_bytes,
                         const std::optional<py::dict>& tally) {
  const Arguments arguments(api::FindOp<cpu::Device>("TfCsrMatMul").signature,
                            py::dict("a"_a = a, "b"_a = b), {deterministic});
  api::MatMulOp op{arguments.inputs()};
  op.options.transform_a = TransformFromFlags(transpose_a, adjoint_a, "a");
  op.options.transform_b = TransformFromFlags(transpose_b, adjoint_b, "b");
  const Algorithm named = AlgorithmFromName(algorithm, "algorithm");
  RowTally rows;
  if (tally) op.tally = &rows;
  Results results(arguments);
  OnDeviceOf(arguments.library(), {threads, vector_bytes}, [&](const auto& device) {
    if (named == VendorOf(device)) op.options.algorithm = named;
    api::CheckAndRun(op, device, results);
  });
  if (tally) tally->attr("update")(rows);
  const py::tuple c = results.Take();
  return py::make_tuple(py::tuple(c[3].attr("tolist")()), c[0], c[1], c[2]);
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

  module.def(
      "prepare", Prepare, "op"_a, py::pos_only(), py::kw_only(), "deterministic"_a = false,
      "allow_tf32"_a = false, threads, vector_bytes,
      "Checks an op's inputs and attributes, given by name, and returns a call that runs it.");
}

}  // namespace tf_csr_ops
