// A call of an op, from Python's terms to those of core/api and back.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "tf_csr_ops/cc/core/api/inputs.h"
#include "tf_csr_ops/cc/core/api/outputs.h"
#include "tf_csr_ops/cc/pybind/arrays.h"

namespace tf_csr_ops {

// The arguments of an op, read once for any number of runs. Reading them from Python takes longer
// than a small product.
class Arguments {
 public:
  // `named` has the inputs and attributes under their names in the signature. A matrix is one
  // tuple, (shape, int64 row pointers, int32 columns, values), and a list of tensors is a sequence.
  // An input on the host is anything that NumPy converts exactly. Indices of either width are int64
  // here.
  Arguments(const api::Signature& signature, const py::dict& named, api::Settings settings);

  Arguments(const Arguments&) = delete;  // `inputs_` refers to `attributes_`.

  const api::Inputs& inputs() const { return *inputs_; }
  // The library that has the inputs on the device.
  const ArrayLibrary& library() const { return library_; }
  const ArrayLibrary& LibraryOf(const api::TensorSpec& spec) const {
    return spec.memory == api::Memory::kHost ? numpy_ : library_;
  }
  py::dtype DTypeOf(const api::TensorSpec& spec) const;
  // Keeps the memory of the inputs alive.
  const py::list& arrays() const { return arrays_; }

 private:
  ArrayLibrary numpy_ = ArrayLibrary::NumPy(), library_ = numpy_;
  py::dtype value_dtype_ = py::dtype::of<float>();
  py::list arrays_;
  api::Attributes attributes_;
  std::optional<api::Inputs> inputs_;
};

// The outputs of one run, as arrays.
class Results : public api::OutputBuffers {
 public:
  explicit Results(const Arguments& arguments);

  void* Allocate(int output, const Dims& dims) override;
  void Adopt(int output, std::shared_ptr<const void> array, int64_t count) override;

  // A tuple in the order of the signature, or the array itself if the op gives just one tensor.
  py::object Take() const;

 private:
  const api::TensorSpec& SpecOf(int output) const;

  const Arguments& arguments_;
  py::tuple arrays_;
};

}  // namespace tf_csr_ops
