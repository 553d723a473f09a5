// A binding in the manner of a compiler: it learns the outputs' shapes before any data exists, and
// allocates the outputs and one block of scratch before the call.
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <random>
#include <string_view>
#include <utility>
#include <vector>

#include "tests/core/expect.h"
#include "tf_csr_ops/cc/core/api/api.h"
#include "tf_csr_ops/cc/core/api/fixed_outputs.h"
#include "tf_csr_ops/cc/core/base/arena.h"
#include "tf_csr_ops/cc/core/device/cpu/device.h"

namespace tf_csr_ops::api {
namespace {

using Floats = std::vector<float>;

// One call of an op, whose attributes have their defaults and whose outputs are float32.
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
    std::vector<Floats> outputs;
    std::vector<Block> blocks;
    for (const Dims& dims : ShapesWithoutData().dims) {
      Floats& output = outputs.emplace_back(TensorView{dims, nullptr}.size(), -1);
      blocks.push_back({output.data(), output.size() * sizeof(float)});
    }
    std::vector<std::byte> memory(1 << 20);
    Arena scratch(memory.data(), memory.size());
    const cpu::Device device(scratch.allocator(), 1, nullptr);
    const Inputs inputs(op_.signature, attributes_, {}, tensors_);
    FixedOutputs buffers(device, inputs, blocks);
    op_.run(device, inputs, buffers);
    EXPECT(scratch.allocator()(memory.size()) != nullptr);  // So the op has given everything back.
    return outputs;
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

// Takes and gives back blocks at random. Returns false if one is refused.
bool Churn(Arena& arena, const std::byte* memory) {
  std::minstd_rand random;
  std::vector<std::pair<std::shared_ptr<void>, size_t>> blocks(8);
  for (int i = 0; i < 1000; ++i) {
    auto& [block, bytes] = blocks[random() % blocks.size()];
    block = nullptr;
    block = arena.allocator()(bytes = 1 + random() % 2000);
    if (!block) return false;
    const auto* begin = static_cast<std::byte*>(block.get());
    EXPECT((begin - memory) % Arena::kAlignment == 0);
    for (const auto& [other, other_bytes] : blocks) {
      const auto* other_begin = static_cast<std::byte*>(other.get());
      if (!other || other == block) continue;
      EXPECT(other_begin + other_bytes <= begin || begin + bytes <= other_begin);
    }
  }
  return true;
}

void AnArenaReusesGapsAndNeedsExactlyThePeakOfATrial() {
  std::vector<std::byte> memory(1 << 15);  // All blocks together would take 30 times as much.
  Arena trial(memory.data(), memory.size());
  EXPECT(Churn(trial, memory.data()));
  Arena exact(memory.data(), trial.peak_bytes()), too_small(memory.data(), trial.peak_bytes() - 1);
  EXPECT(Churn(exact, memory.data()));
  EXPECT(!Churn(too_small, memory.data()));
}

}  // namespace
}  // namespace tf_csr_ops::api

int main() {
  tf_csr_ops::api::OpsOfKnownSizeRunInMemoryThatWasAllocatedBefore();
  tf_csr_ops::api::ASizeThatDependsOnTheDataIsAnnouncedAsSuch();
  tf_csr_ops::api::ShapesThatDoNotFitAreRejectedWithoutData();
  tf_csr_ops::api::AnArenaReusesGapsAndNeedsExactlyThePeakOfATrial();
}
