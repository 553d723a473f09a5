// OutputBuffers for a binding that allocates the outputs before the call, as a compiler does.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "tf_csr_ops/cc/core/api/outputs.h"

namespace tf_csr_ops::api {

// The other outputs are known before the call: they are shapes, or inputs that are passed on.
inline bool IsComputed(const TensorSpec& output) {
  return output.memory == Memory::kDevice && output.same_as.empty();
}

// A piece of the device's memory.
struct Block {
  void* data;
  size_t bytes;
};

template <typename Device>
class FixedOutputs : public OutputBuffers {
 public:
  // `computed` has a block for each output for which IsComputed holds, in the signature's order.
  FixedOutputs(const Device& device, const Inputs& inputs, const std::vector<Block>& computed)
      : device_(device) {
    auto next = computed.begin();
    for (const TensorSpec& spec : inputs.signature().outputs()) {
      for (int i = 0; i < inputs.output_list_length(); ++i) {
        blocks_.push_back(IsComputed(spec) ? *next++ : Block{unused_dense_shape_, 0});
      }
    }
  }

  void* Allocate(int output, const Dims&) override { return blocks_[output].data; }

  void Adopt(int output, std::shared_ptr<const void> array, int64_t) override {
    device_.Copy(blocks_[output].data, array.get(), blocks_[output].bytes);
  }

 private:
  const Device& device_;
  std::vector<Block> blocks_;             // One for each output.
  int32_t unused_dense_shape_[kMaxRank];  // The op writes it, but the binding knew it already.
};

}  // namespace tf_csr_ops::api
