// A binding in the manner of a compiler: it learns the outputs' shapes before any data exists, and
// allocates the outputs and one block of scratch before the call.
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "tests/core/expect.h"
#include "tf_csr_ops/cc/core/api/api.h"
#include "tf_csr_ops/cc/core/device/cpu/device.h"

namespace tf_csr_ops::api {
namespace {

using Floats = std::vector<float>;

// For ops whose outputs are all float32.
class FixedBuffers : public OutputBuffers {
 public:
  explicit FixedBuffers(OutputShapes shapes) : shapes_(std::move(shapes)) {
    for (const Dims& dims : shapes_.dims)
      outputs.emplace_back(TensorView{dims, nullptr}.size(), -1);
  }

  void* Allocate(int output, const Dims& dims) override {
    EXPECT(dims == shapes_.dims[output]);
    return outputs[output].data();
  }

  void Adopt(int output, std::shared_ptr<const void> array, int64_t count) override {
    std::memcpy(Allocate(output, {count}), array.get(), count * sizeof(float));
  }

  std::vector<Floats> outputs;

 private:
  OutputShapes shapes_;
};

// Hands out one block from front to back.
class Arena {
 public:
  Allocator allocator() {
    return [this](size_t bytes) -> std::shared_ptr<void> {
      const size_t count = CeilDiv(bytes, sizeof(std::max_align_t));
      if (count > block_.size() - used_) return nullptr;
      used_ += count;
      ++live_;
      return {block_.data() + used_ - count, [this](void*) { --live_; }};
    };
  }

  bool is_idle() const { return live_ == 0; }

 private:
  std::vector<std::max_align_t> block_ = std::vector<std::max_align_t>(1 << 16);
  size_t used_ = 0;
  int live_ = 0;
};

// One call of an op, whose attributes have their defaults.
class CompiledCall {
 public:
  CompiledCall(std::string_view name, const std::vector<std::vector<TensorView>>& arguments)
      : op_(FindOp<cpu::Device>(name)) {
    for (const AttributeSpec& spec : op_.signature.attributes())
      attributes_.values.push_back(spec.example);
    for (const auto& parts : arguments) tensors_.insert(tensors_.end(), parts.begin(), parts.end());
    EXPECT(tensors_.size() == op_.signature.inputs().size());
  }

  OutputShapes ShapesWithoutData() const {
    std::vector<TensorView> tensors = tensors_;
    for (size_t i = 0; i < tensors.size(); ++i) {
      if (!op_.signature.inputs()[i].decides_shapes) tensors[i].data = nullptr;
    }
    return op_.output_shapes({op_.signature, attributes_, {}, tensors});
  }

  std::vector<Floats> Run() const {
    FixedBuffers buffers(ShapesWithoutData());
    Arena scratch;
    op_.run(cpu::Device(scratch.allocator(), 1, nullptr),
            {op_.signature, attributes_, {}, tensors_}, buffers);
    EXPECT(scratch.is_idle());
    return buffers.outputs;
  }

 private:
  const Op<cpu::Device>& op_;
  Attributes attributes_;
  std::vector<TensorView> tensors_;
};

template <typename T, size_t kCount>
TensorView Vector(const T (&elements)[kCount]) {
  return {{kCount}, elements};
}

// The matrix [[1, 2], [0, 3]].
constexpr int64_t kRowPointers[] = {0, 2, 3};
constexpr int32_t kCols[] = {0, 1, 1}, kShape[] = {2, 2};
constexpr float kValues[] = {1, 2, 3};
const std::vector<TensorView> kMatrix = {Vector(kRowPointers), Vector(kCols), Vector(kValues),
                                         Vector(kShape)};
const std::vector<TensorView> kPattern = {Vector(kRowPointers), Vector(kCols), Vector(kShape)};

constexpr float kElements[] = {1, 10, 100, 1000};
const std::vector<TensorView> kDense = {{{2, 2}, kElements}};

void OpsOfKnownSizeRunInMemoryThatWasAllocatedBefore() {
  const auto gives = [](const CompiledCall& call, std::vector<Floats> expected) {
    return call.Run() == expected;
  };
  constexpr int32_t kColumnSums[] = {1, 2};
  EXPECT(gives({"TfCsrSpmm", {kMatrix, kDense}}, {{201, 2010, 300, 3000}}));
  EXPECT(gives({"TfCsrSddmm", {kDense, kDense, kPattern}}, {{101, 10100, 1010000}}));
  EXPECT(gives({"TfCsrMaskedMatMul", {kMatrix, kMatrix, kPattern}}, {{1, 8, 9}}));
  EXPECT(gives({"TfCsrMatMulGradients", {kMatrix, kMatrix, kMatrix}}, {{5, 6, 9}, {1, 2, 13}}));
  EXPECT(gives({"TfCsrReduce", {kMatrix, {Vector(kColumnSums)}}}, {{1, 5}}));
  EXPECT(gives({"TfCsrSpread", {kDense, kPattern}}, {{1, 10, 1000}}));
  EXPECT(gives({"TfCsrGroupedMatMul", {kDense, kDense}}, {{1001, 10010, 100100, 1001000}}));
  EXPECT(gives({"TfCsrCheckValues", {{Vector(kValues), Vector(kCols)}}}, {{1, 2, 3}}));
}

void ASizeThatDependsOnTheDataIsAnnouncedAsSuch() {
  const OutputShapes shapes = CompiledCall("TfCsrMatMul", {kMatrix, kMatrix}).ShapesWithoutData();
  EXPECT(shapes.dims == std::vector<Dims>{{3}, {kDependsOnData}, {kDependsOnData}, {2}});
  EXPECT(shapes.dense_shape == Dims{2, 2});
}

void ShapesThatDoNotFitAreRejectedWithoutData() {
  try {
    CompiledCall("TfCsrSpmm", {kMatrix, {{{4, 1}, kElements}}}).ShapesWithoutData();
    EXPECT(false);
  } catch (const Error& error) {
    EXPECT(std::strstr(error.what(), "inner dimensions 2 and 4 differ"));
  }
}

}  // namespace
}  // namespace tf_csr_ops::api

int main() {
  tf_csr_ops::api::OpsOfKnownSizeRunInMemoryThatWasAllocatedBefore();
  tf_csr_ops::api::ASizeThatDependsOnTheDataIsAnnouncedAsSuch();
  tf_csr_ops::api::ShapesThatDoNotFitAreRejectedWithoutData();
}
