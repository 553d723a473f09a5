// What a binding hands to an op for one call, and how the op reads it by name.
#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "tf_csr_ops/cc/core/api/signature.h"
#include "tf_csr_ops/cc/core/base/csr.h"
#include "tf_csr_ops/cc/core/base/dense.h"

namespace tf_csr_ops::api {

// The part of a call that a graph fixes, so that a binding can read it once for many calls.
struct Attributes {
  DType dtype = DType::kFloat32;  // An op without values leaves it so.
  ElementType index_type = ElementType::kInt64;
  int list_length = 1;
  std::vector<AttributeValue> values;  // In the order of the signature.
};

// What the caller's environment decides.
struct Settings {
  bool deterministic = false;    // Whether a GPU must sum in a fixed order.
  bool allow_tf32 = false;       // Whether a GPU may round float32 operands for its tensor cores.
  std::string_view device_name;  // For messages.
  // Whether the outputs are allocated before the call. An op whose result has a known number of
  // entries unless a position repeats then announces that number, and rejects such repeats.
  bool sizes_are_fixed = false;
};

// Except for Tensor, every function that reads an input rejects one whose rank or length is wrong.
// None looks into the device's memory.
class Inputs {
 public:
  // `tensors` are in the order of the signature, and have the element types and the memory that it
  // declares. For Op::output_shapes, those that decide no shapes may have null data. The first
  // two arguments must outlive this object.
  Inputs(const Signature& signature, const Attributes& attributes, Settings settings,
         std::vector<TensorView> tensors)
      : signature_(signature),
        attributes_(attributes),
        settings_(settings),
        tensors_(std::move(tensors)) {}

  const Signature& signature() const { return signature_; }
  const Attributes& attributes() const { return attributes_; }
  const Settings& settings() const { return settings_; }
  const std::vector<TensorView>& tensors() const { return tensors_; }
  DType dtype() const { return attributes_.dtype; }
  ElementType index_type() const { return attributes_.index_type; }
  // The number of tensors for each of the signature's inputs, and for each of its outputs.
  int list_length() const { return attributes_.list_length; }
  int output_list_length() const { return signature_.gives_lists() ? list_length() : 1; }

  template <typename T>
  const T& Attribute(std::string_view name) const {
    return std::get<T>(attributes_.values[signature_.IndexOf(name, signature_.attributes())]);
  }
  bool Flag(std::string_view name) const { return Attribute<bool>(name); }

  const TensorView& Tensor(std::string_view name, int place_in_list = 0) const;
  // A matrix or a pattern. Either gets the call's dtype.
  UncheckedCsr Matrix(std::string_view name, int place_in_list = 0) const;
  std::vector<UncheckedCsr> Matrices(std::string_view name) const;  // The whole list.

  int64_t Length(std::string_view name) const;  // Of a vector.

  // These three read an input on the host.
  std::vector<int64_t> Integers(std::string_view name, int place_in_list = 0) const;
  Dims Sizes(std::string_view name) const;  // Like Integers, but messages call it "a shape".
  template <typename T>
  T Scalar(std::string_view name) const {
    const TensorView& tensor = Tensor(name);
    if (!tensor.dims.empty())
      Reject(name, " must be a scalar, not of shape ", DimsText(tensor.dims));
    return *static_cast<const T*>(tensor.data);
  }

 private:
  std::vector<int64_t> ReadIntegers(int input, int place_in_list,
                                    std::string_view description) const;

  const Signature& signature_;
  const Attributes& attributes_;
  Settings settings_;
  std::vector<TensorView> tensors_;
};

// Rejects anything but a vector with a value for each of a matrix's entries.
void CheckValueCount(const TensorView& values, int64_t entries, std::string_view description);

// Puts a matrix together from its tensors. `values` is null for a pattern.
UncheckedCsr AsMatrix(std::string_view description, Shape shape, DType dtype,
                      const TensorView& row_pointers, const TensorView& cols,
                      const TensorView* values);

inline DenseInput AsDenseMatrices(const TensorView& tensor) {
  return {Shape(tensor.dims), tensor.data};
}

}  // namespace tf_csr_ops::api
