// NumPy and CuPy arrays, through what their interfaces have in common.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "tf_csr_ops/cc/core/base/dense.h"
#include "tf_csr_ops/cc/core/base/error.h"
#include "tf_csr_ops/cc/core/base/scalar.h"

namespace tf_csr_ops {

namespace py = pybind11;

class ArrayLibrary {
 public:
  static ArrayLibrary NumPy() { return ArrayLibrary(/*on_gpu=*/false); }
  // The library that `array` comes from.
  static ArrayLibrary Of(py::handle array) {
    return ArrayLibrary(py::hasattr(array, "__cuda_array_interface__"));
  }

  bool on_gpu() const { return on_gpu_; }
  const char* name() const { return on_gpu_ ? "CuPy" : "NumPy"; }
  const py::module_& module() const { return module_; }

  py::object Empty(const Dims& dims, py::handle dtype) const { return empty_(dims, dtype); }

  void* Data(py::handle array) const {
    const py::object address =
        on_gpu_ ? array.attr("data").attr("ptr") : array.attr("ctypes").attr("data");
    return reinterpret_cast<void*>(address.cast<uintptr_t>());
  }

  // The result points into `array`. Rejects an array of another library, layout or dtype.
  TensorView Read(py::handle array, py::handle dtype, std::string_view description) const {
    if (!py::isinstance(array, module_.attr("ndarray")) ||
        !dtype.equal(py::object(array.attr("dtype"))) ||
        !array.attr("flags").attr("c_contiguous").cast<bool>()) {
      Reject(description, " must be a contiguous ", name(), " array of ",
             std::string(py::str(dtype)));
    }
    return {array.attr("shape").cast<Dims>(), Data(array)};
  }

  // A vector on memory that stays valid as long as `owner` lives.
  py::object Wrap(const void* elements, int64_t count, const py::dtype& dtype,
                  py::handle owner) const {
    if (count == 0) return Empty({0}, dtype);
    if (!on_gpu_) return py::array(dtype, {count}, {}, elements, owner);
    const py::object cuda = module_.attr("cuda");
    const py::object memory = cuda.attr("UnownedMemory")(reinterpret_cast<uintptr_t>(elements),
                                                         count * dtype.itemsize(), owner);
    return module_.attr("ndarray")(count, dtype, cuda.attr("MemoryPointer")(memory, 0));
  }

 private:
  explicit ArrayLibrary(bool on_gpu)
      : on_gpu_(on_gpu),
        module_(py::module_::import(on_gpu ? "cupy" : "numpy")),
        empty_(module_.attr("empty")) {}

  bool on_gpu_;
  py::module_ module_;
  py::object empty_;
};

// Rejects a dtype that values cannot have.
inline DType CoreDType(const py::dtype& dtype) {
  const std::string name = py::str(dtype);
  for (const DType known : kDTypes) {
    if (name == NameOf(known)) return known;
  }
  Reject("values cannot have dtype ", name);
}

}  // namespace tf_csr_ops
