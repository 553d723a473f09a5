// Where the outputs of a call go, and how the op writes them by name.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "tf_csr_ops/cc/core/api/inputs.h"
#include "tf_csr_ops/cc/core/base/csr.h"

namespace tf_csr_ops::api {

// Stands for the length of a vector that is known only once the op has run.
inline constexpr int64_t kDependsOnData = -1;

// What an op can tell of its outputs before it runs.
struct OutputShapes {
  OutputShapes(std::initializer_list<Dims> dims = {}) : dims(dims) {}

  // The shape of each output tensor, in the order of the signature.
  std::vector<Dims> dims;
  // The shape of the matrix that those tensors hold, which is what the op will write to its output
  // `dense_shape`. It is empty if there is no such output, or if it is not known yet.
  Dims dense_shape;
};

// For the outputs of GivesMatrix and GivesPattern.
OutputShapes MatrixShapes(const Shape& shape, int64_t nnz = kDependsOnData);
OutputShapes PatternShapes(const Shape& shape, int64_t nnz = kDependsOnData);

// `nnz` times `copies` if the call's sizes are fixed, and otherwise kDependsOnData.
int64_t FixedEntries(const Inputs& inputs, int64_t nnz, int64_t copies = 1);

// What a binding provides. An op calls either Allocate or Adopt, once, for each output.
class OutputBuffers {
 public:
  virtual ~OutputBuffers() = default;

  // Gives room for an output, in the memory that the signature declares. A binding that has
  // allocated it already, from Op::output_shapes, only returns its address.
  virtual void* Allocate(int output, const Dims& dims) = 0;

  // Makes a finished vector an output. The array is from the device's allocator, or is borrowed
  // from an input. A binding shares it if it can, and otherwise copies it.
  virtual void Adopt(int output, std::shared_ptr<const void> array, int64_t count) = 0;

  // Whether anything will read an output. If not, the op may leave it empty.
  virtual bool IsUsed(int /*output*/) const { return true; }
};

// The op's side of OutputBuffers. It allocates by the shapes that the op has announced, and the
// sanitizer build asserts that adopted arrays have them too.
class Outputs {
 public:
  Outputs(const Inputs& inputs, OutputShapes shapes, OutputBuffers& buffers)
      : inputs_(inputs), shapes_(std::move(shapes)), buffers_(buffers) {}

  // Room for an output of the announced shape.
  template <typename T = void>
  T* Allocate(std::string_view name, int place_in_list = 0) {
    const int output = IndexOf(name) + place_in_list;
    return static_cast<T*>(buffers_.Allocate(output, shapes_.dims[output]));
  }

  // Null if nothing will read the output.
  void* AllocateIfUsed(std::string_view name);
  // For a vector whose length depends on the data.
  void* AllocateVector(std::string_view name, int64_t count);
  void Adopt(std::string_view name, std::shared_ptr<const void> array, int64_t count);

  void WriteDenseShape(const Shape& shape);
  // These write all outputs of GivesMatrix and GivesPattern. They reject a result that has lost
  // some of the announced entries, because their positions repeated.
  void AdoptMatrix(const CanonicalCsr& m);
  void AdoptPattern(const CanonicalCsr& m);

 private:
  int IndexOf(std::string_view name) const;

  const Inputs& inputs_;
  OutputShapes shapes_;
  OutputBuffers& buffers_;
};

}  // namespace tf_csr_ops::api
