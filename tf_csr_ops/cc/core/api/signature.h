// The one declaration of an op's inputs, attributes and outputs. Each binding derives its own from
// it. SavedModels store all these names and their order, so a released op may only gain attributes
// that have defaults.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tf_csr_ops/cc/core/base/scalar.h"

namespace tf_csr_ops::api {

enum class ElementType {
  kValue,  // The dtype of the call, which is one of the signature's dtypes.
  kIndex,  // The index type of the call, which is one of the signature's index types.
  kBool,
  kInt32,
  kUInt32,
  kInt64,
  kFloat64,
  kOpaque,  // An object that only its binding can read, such as TensorFlow's variant.
};

enum class Memory { kDevice, kHost };

struct TensorSpec {
  std::string name;
  ElementType type;
  Memory memory = Memory::kDevice;
  // For an output that is a vector as long as the first axis of an input, that input's name. It
  // lets a binding tell the length while the other shapes are still unknown.
  std::string as_long_as = "";
  // For an input, whether the outputs' shapes can depend on its elements. It is then on the host,
  // and a compiler must know it as a constant.
  bool decides_shapes = false;
  // For an output that is an input passed on unchanged, that input's name.
  std::string same_as = "";
};

// Consecutive inputs that together are a matrix: NAME_row_pointers, NAME_col_indices, NAME_values
// and NAME_dense_shape. A pattern lacks the values.
struct MatrixSpec {
  std::string name;
  std::string description;  // What a message calls it.
  int first_input;
  bool has_values;
};

using AttributeValue = std::variant<bool, std::string, std::vector<int64_t>>;

struct AttributeSpec {
  std::string name;
  AttributeValue example;  // Gives the attribute's type, and its default if it has one.
  bool has_default;
  std::vector<std::string> choices = {};  // For a string.
};

// Built by a chain of calls, in the order of the op's arguments. An op's values may have any dtype
// unless it says otherwise.
class Signature {
 public:
  explicit Signature(std::string name);

  Signature& DTypes(std::vector<DType> dtypes);
  Signature& RealDTypes();
  Signature& WithoutValues() { return DTypes({}); }
  Signature& IndexTypes(std::vector<ElementType> types);
  // These make each input, or each output as well, a list of tensors. All lists of a call have the
  // same length.
  Signature& TakesLists();
  Signature& TakesAndGivesLists();
  // Keeps the op from being captured on a GPU. A dry run finds most waits by itself, so this is for
  // two cases. A constructor has to accept unsorted rows, which a captured op takes for damage. And
  // a sparse product may call cuSPARSE, which would really run in a dry run.
  Signature& AlwaysWaits();

  Signature& Flag(std::string name, std::optional<bool> default_value = false);
  Signature& Choice(std::string name,
                    std::vector<std::string> choices);  // The first is the default.
  Signature& IntegerList(std::string name);

  Signature& Input(std::string name, ElementType type = ElementType::kValue);
  // Both of these are on the host. The first may decide shapes, so a compiler needs its elements.
  Signature& ConstantInput(std::string name, ElementType type);
  Signature& HostInput(std::string name, ElementType type);
  // Messages call it `description`, or by its name if that is empty.
  Signature& Matrix(const std::string& name, const std::string& description = "");
  Signature& Pattern(const std::string& name, const std::string& description);

  Signature& Gives(TensorSpec output);
  Signature& GivesDense(std::string name);
  // A value for each entry of the matrix or pattern named `matrix`.
  Signature& GivesValuesOn(const std::string& matrix, std::string name = "values");
  // The outputs row_pointers, col_indices, values and dense_shape. A pattern lacks the values.
  Signature& GivesMatrix();
  Signature& GivesPattern();
  // For an op that only checks: the output `name` is the input named `input`.
  Signature& PassesOn(const std::string& input, std::string name);

  const std::string& name() const { return name_; }
  const std::vector<DType>& dtypes() const { return dtypes_; }
  const std::vector<ElementType>& index_types() const { return index_types_; }
  bool takes_lists() const { return takes_lists_; }
  bool gives_lists() const { return gives_lists_; }
  bool always_waits() const { return always_waits_; }
  const std::vector<AttributeSpec>& attributes() const { return attributes_; }
  const std::vector<TensorSpec>& inputs() const { return inputs_; }
  const std::vector<MatrixSpec>& matrices() const { return matrices_; }
  const std::vector<TensorSpec>& outputs() const { return outputs_; }

  // The position of a name among `specs`, which is one of the lists above.
  template <typename Spec>
  int IndexOf(std::string_view name, const std::vector<Spec>& specs) const {
    for (size_t i = 0; i < specs.size(); ++i) {
      if (specs[i].name == name) return i;
    }
    Fail(ErrorCode::kInternal, name_, " does not declare '", name, "'");
  }

 private:
  Signature& SparseInput(const std::string& name, const std::string& description, bool has_values);
  Signature& SparseOutput(bool has_values);

  std::string name_;
  std::vector<DType> dtypes_;
  std::vector<ElementType> index_types_;
  bool takes_lists_ = false, gives_lists_ = false;
  bool always_waits_ = false;
  std::vector<AttributeSpec> attributes_;
  std::vector<TensorSpec> inputs_;
  std::vector<MatrixSpec> matrices_;
  std::vector<TensorSpec> outputs_;
};

}  // namespace tf_csr_ops::api
