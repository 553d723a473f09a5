#include "tf_csr_ops/cc/pybind/call.h"

#include <algorithm>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>

namespace tf_csr_ops {
namespace {

// Removes an argument from `named`, so that those left over at the end are the unknown ones.
py::object Take(py::dict& named, const std::string& name) {
  if (!named.contains(name)) Reject("the argument '", name, "' is missing");
  return named.attr("pop")(name);
}

// Replaces the tuple of each matrix by its tensors, and a list of tuples by lists of tensors.
void UnpackMatrices(const api::Signature& signature, py::dict& named) {
  for (const api::MatrixSpec& spec : signature.matrices()) {
    const py::tuple given = Take(named, spec.name);
    const auto unpack = [&](const char* suffix, int place) {
      py::list parts;
      for (const py::handle matrix :
           signature.takes_lists() ? given : py::tuple(py::make_tuple(given))) {
        parts.append(py::tuple(py::reinterpret_borrow<py::object>(matrix))[place]);
      }
      named[py::str(spec.name + suffix)] = signature.takes_lists() ? parts : py::object(parts[0]);
    };
    unpack("_dense_shape", 0);
    unpack("_row_pointers", 1);
    unpack("_col_indices", 2);
    if (spec.has_values) unpack("_values", 3);
  }
}

api::AttributeValue TakeAttribute(py::dict& named, const api::AttributeSpec& spec) {
  if (spec.has_default && !named.contains(spec.name)) return spec.example;
  const auto convert = [&](const auto& example) -> api::AttributeValue {
    return Take(named, spec.name).cast<std::decay_t<decltype(example)>>();
  };
  const api::AttributeValue value = std::visit(convert, spec.example);
  if (const auto* choice = std::get_if<std::string>(&value);
      choice && std::count(spec.choices.begin(), spec.choices.end(), *choice) == 0) {
    Reject(spec.name, " cannot be '", *choice, "'");
  }
  return value;
}

// NumPy would round 2.7, and wrap a large integer, without a word.
py::object ConvertExactly(py::handle given, const py::dtype& dtype, const std::string& name) {
  const py::module_ numpy = py::module_::import("numpy");
  const py::object converted = numpy.attr("array")(given, dtype);
  if (!numpy.attr("array_equal")(converted, given, py::arg("equal_nan") = true).cast<bool>()) {
    Reject(name, " has a value that does not fit ", std::string(py::str(dtype)));
  }
  return converted;
}

DType CheckedDType(const api::Signature& signature, const py::dtype& given) {
  const DType dtype = CoreDType(given);
  if (std::count(signature.dtypes().begin(), signature.dtypes().end(), dtype) == 0) {
    Reject(signature.name(), " does not take ", NameOf(dtype));
  }
  return dtype;
}

}  // namespace

Arguments::Arguments(const api::Signature& signature, const py::dict& given,
                     api::Settings settings) {
  py::dict named = given.attr("copy")();
  UnpackMatrices(signature, named);
  for (const api::AttributeSpec& spec : signature.attributes()) {
    attributes_.values.push_back(TakeAttribute(named, spec));
  }

  // The first input on the device decides the library, and the first values decide the dtype.
  bool has_library = false, has_dtype = false;
  std::vector<TensorView> tensors;
  for (const api::TensorSpec& spec : signature.inputs()) {
    const py::object argument = Take(named, spec.name);
    const py::tuple list =
        signature.takes_lists() ? py::tuple(argument) : py::tuple(py::make_tuple(argument));
    if (tensors.empty()) attributes_.list_length = list.size();
    if (list.empty() || list.size() != static_cast<size_t>(attributes_.list_length)) {
      Reject("the lists must have one length, which is not zero");
    }
    for (const py::handle element : list) {
      auto array = py::reinterpret_borrow<py::object>(element);
      if (spec.memory == api::Memory::kHost) {
        array = ConvertExactly(array, DTypeOf(spec), spec.name);
      } else if (!std::exchange(has_library, true)) {
        library_ = ArrayLibrary::Of(array);
      }
      if (spec.type == api::ElementType::kValue && !std::exchange(has_dtype, true)) {
        value_dtype_ = array.attr("dtype");
        attributes_.dtype = CheckedDType(signature, value_dtype_);
      }
      tensors.push_back(LibraryOf(spec).Read(array, DTypeOf(spec), spec.name));
      arrays_.append(array);
    }
  }
  if (!named.empty())
    Reject(signature.name(), " does not take ", std::string(py::str(py::list(named))));
  settings.device_name = library_.on_gpu() ? "the GPU" : "the CPU";
  inputs_.emplace(signature, attributes_, settings, std::move(tensors));
}

py::dtype Arguments::DTypeOf(const api::TensorSpec& spec) const {
  switch (spec.type) {
    case api::ElementType::kValue:
      return value_dtype_;
    case api::ElementType::kBool:
      return py::dtype::of<bool>();
    case api::ElementType::kInt32:
    case api::ElementType::kUInt32:  // SciPy and CuPy have signed columns, with the same bits.
      return py::dtype::of<int32_t>();
    case api::ElementType::kIndex:
    case api::ElementType::kInt64:
      return py::dtype::of<int64_t>();
    case api::ElementType::kFloat64:
      return py::dtype::of<double>();
    case api::ElementType::kOpaque:
      break;
  }
  Fail(ErrorCode::kInternal, spec.name, " has a type of another binding");
}

Results::Results(const Arguments& arguments)
    : arguments_(arguments),
      arrays_(arguments.inputs().signature().outputs().size() *
              arguments.inputs().output_list_length()) {}

void* Results::Allocate(int output, const Dims& dims) {
  const api::TensorSpec& spec = SpecOf(output);
  const ArrayLibrary& library = arguments_.LibraryOf(spec);
  const py::object array = library.Empty(dims, arguments_.DTypeOf(spec));
  arrays_[output] = array;
  return library.Data(array);
}

void Results::Adopt(int output, std::shared_ptr<const void> array, int64_t count) {
  using Owner = std::shared_ptr<const void>;
  const py::object owner =
      IsBorrowed(array)
          ? py::object(arguments_.arrays())
          : py::capsule(new Owner(array), [](void* held) { delete static_cast<Owner*>(held); });
  arrays_[output] =
      arguments_.library().Wrap(array.get(), count, arguments_.DTypeOf(SpecOf(output)), owner);
}

py::object Results::Take() const {
  const bool is_single = arrays_.size() == 1 && !arguments_.inputs().signature().gives_lists();
  return is_single ? arrays_[0] : py::object(arrays_);
}

const api::TensorSpec& Results::SpecOf(int output) const {
  const api::Inputs& inputs = arguments_.inputs();
  return inputs.signature().outputs()[output / inputs.output_list_length()];
}

}  // namespace tf_csr_ops
