// NumPy and CuPy arrays, through what their interfaces have in common.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tf_csr_ops/cc/core/base/csr.h"
#include "tf_csr_ops/cc/core/base/error.h"
#include "tf_csr_ops/cc/core/gemm/groups.h"

namespace tf_csr_ops {

namespace py = pybind11;

class ArrayLibrary {
 public:
  // The library that `sample` comes from.
  explicit ArrayLibrary(py::handle sample)
      : on_gpu_(py::hasattr(sample, "__cuda_array_interface__")),
        module_(py::module_::import(on_gpu_ ? "cupy" : "numpy")),
        empty_(module_.attr("empty")) {}

  bool on_gpu() const { return on_gpu_; }
  const py::module_& module() const { return module_; }

  py::object Empty(int64_t count, py::handle dtype) const { return empty_(count, dtype); }
  py::object Empty(const std::vector<int64_t>& dims, py::handle dtype) const {
    return empty_(dims, dtype);
  }

  void* Data(py::handle array) const {
    const py::object address =
        on_gpu_ ? array.attr("data").attr("ptr") : array.attr("ctypes").attr("data");
    return reinterpret_cast<void*>(address.cast<uintptr_t>());
  }

  // `matrix` is (shape, row_pointers, cols, values). The result points into its arrays.
  CsrInput ReadMatrix(const py::tuple& matrix, std::string_view name) const {
    const Shape shape(matrix[0].cast<std::vector<int64_t>>());
    const py::object values = matrix[3];
    const DType dtype = DTypeOf(values);
    const int64_t nnz = py::len(values);
    const auto vector = [&](py::handle array, const char* part, std::string_view type,
                            int64_t size) {
      if (!IsContiguous(array, type) ||
          array.attr("shape").cast<std::vector<int64_t>>() != std::vector{size}) {
        Reject("the ", part, " of ", name, " must be a contiguous ", this->name(), " vector of ",
               size, " ", type);
      }
      return Data(array);
    };
    const int64_t pointer_count = shape.tall_rows() + int64_t{1};
    return {shape,
            dtype,
            nnz,
            static_cast<const int64_t*>(vector(matrix[1], "row pointers", "int64", pointer_count)),
            static_cast<const int32_t*>(vector(matrix[2], "columns", "int32", nnz)),
            vector(values, "values", NameOf(dtype), nnz)};
  }

  // The result points into `array`.
  DenseArray ReadDense(py::handle array, DType dtype, std::string_view name) const {
    if (!IsContiguous(array, NameOf(dtype))) {
      Reject(name, " must be a contiguous ", this->name(), " array of ", NameOf(dtype));
    }
    return {array.attr("shape").cast<std::vector<int64_t>>(), Data(array)};
  }

  static DType DTypeOf(py::handle array) {
    const std::string name = DTypeName(array);
    for (const DType dtype : kDTypes) {
      if (name == NameOf(dtype)) return dtype;
    }
    Reject("values cannot have dtype ", name);
  }

 private:
  const char* name() const { return on_gpu_ ? "CuPy" : "NumPy"; }

  bool IsContiguous(py::handle array, std::string_view type) const {
    return py::isinstance(array, module_.attr("ndarray")) && DTypeName(array) == type &&
           array.attr("dtype").attr("isnative").cast<bool>() &&
           array.attr("flags").attr("c_contiguous").cast<bool>();
  }

  static std::string DTypeName(py::handle array) {
    return py::str(array.attr("dtype").attr("type").attr("__name__"));
  }

  bool on_gpu_;
  py::module_ module_;
  py::object empty_;
};

// A NumPy vector that shares the first `count` elements of an array on the host.
inline py::array AsNumPy(std::shared_ptr<void> elements, int64_t count, const py::object& dtype) {
  using Owner = std::shared_ptr<void>;
  const py::capsule owner(new Owner(elements),
                          [](void* held) { delete static_cast<Owner*>(held); });
  return py::array(py::dtype::from_args(dtype), {count}, {}, elements.get(), owner);
}

}  // namespace tf_csr_ops
