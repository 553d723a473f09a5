#include "tf_csr_ops/cc/core/api/signature.h"

#include <iterator>
#include <utility>

namespace tf_csr_ops::api {

Signature::Signature(std::string name)
    : name_(std::move(name)), dtypes_(std::begin(kDTypes), std::end(kDTypes)) {}

Signature& Signature::DTypes(std::vector<DType> dtypes) {
  dtypes_ = std::move(dtypes);
  return *this;
}

Signature& Signature::RealDTypes() {
  return DTypes({DType::kFloat16, DType::kBFloat16, DType::kFloat32, DType::kFloat64});
}

Signature& Signature::IndexTypes(std::vector<ElementType> types) {
  index_types_ = std::move(types);
  return *this;
}

Signature& Signature::TakesLists() {
  takes_lists_ = true;
  return *this;
}

Signature& Signature::TakesAndGivesLists() {
  gives_lists_ = true;
  return TakesLists();
}

Signature& Signature::AlwaysWaits() {
  always_waits_ = true;
  return *this;
}

Signature& Signature::Flag(std::string name, std::optional<bool> default_value) {
  attributes_.push_back(
      {std::move(name), default_value.value_or(false), default_value.has_value()});
  return *this;
}

Signature& Signature::Choice(std::string name, std::vector<std::string> choices) {
  attributes_.push_back({std::move(name), choices.front(), /*has_default=*/true, choices});
  return *this;
}

Signature& Signature::IntegerList(std::string name) {
  attributes_.push_back({std::move(name), std::vector<int64_t>(), /*has_default=*/false});
  return *this;
}

Signature& Signature::Input(std::string name, ElementType type) {
  inputs_.push_back({std::move(name), type});
  return *this;
}

Signature& Signature::ConstantInput(std::string name, ElementType type) {
  HostInput(std::move(name), type).inputs_.back().decides_shapes = true;
  return *this;
}

Signature& Signature::HostInput(std::string name, ElementType type) {
  inputs_.push_back({std::move(name), type, Memory::kHost});
  return *this;
}

Signature& Signature::Matrix(const std::string& name, const std::string& description) {
  return SparseInput(name, description.empty() ? name : description, /*has_values=*/true);
}

Signature& Signature::Pattern(const std::string& name, const std::string& description) {
  return SparseInput(name, description, /*has_values=*/false);
}

// Columns are declared as uint32 because TensorFlow would keep an int32 tensor on the host. The
// core reads the same bits as int32.
Signature& Signature::SparseInput(const std::string& name, const std::string& description,
                                  bool has_values) {
  matrices_.push_back({name, description, static_cast<int>(inputs_.size()), has_values});
  Input(name + "_row_pointers", ElementType::kInt64);
  Input(name + "_col_indices", ElementType::kUInt32);
  if (has_values) Input(name + "_values");
  return ConstantInput(name + "_dense_shape", ElementType::kInt32);
}

Signature& Signature::Gives(TensorSpec output) {
  outputs_.push_back(std::move(output));
  return *this;
}

Signature& Signature::GivesDense(std::string name) {
  return Gives({std::move(name), ElementType::kValue});
}

Signature& Signature::GivesValuesOn(const std::string& matrix, std::string name) {
  return Gives({std::move(name), ElementType::kValue, Memory::kDevice, matrix + "_col_indices"});
}

Signature& Signature::GivesMatrix() { return SparseOutput(/*has_values=*/true); }

Signature& Signature::GivesPattern() { return SparseOutput(/*has_values=*/false); }

Signature& Signature::PassesOn(const std::string& input, std::string name) {
  const TensorSpec& given = inputs_[IndexOf(input, inputs_)];
  TensorSpec output{std::move(name), given.type, given.memory};
  output.same_as = input;
  return Gives(std::move(output));
}

Signature& Signature::SparseOutput(bool has_values) {
  Gives({"row_pointers", ElementType::kInt64});
  Gives({"col_indices", ElementType::kUInt32});
  if (has_values) GivesDense("values");
  return Gives({"dense_shape", ElementType::kInt32, Memory::kHost});
}

}  // namespace tf_csr_ops::api
