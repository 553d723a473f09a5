#pragma once

#include <utility>
#include <vector>

#include "tf_csr_ops/cc/core/device/cuda/device.h"
#include "tf_csr_ops/cc/core/format/validate.h"

namespace tf_csr_ops::cuda {

// Checks the operands of an operation in one launch, without waiting for the outcome.
class Inspection {
 public:
  static constexpr int kMaxInputs = 3;

  Inspection(const Device& device, std::vector<NamedInput> inputs);

  // No kernel may follow its indices until it has seen that `findings` are clean.
  const Csr& unchecked(int operand) const { return matrices_[operand]; }
  // One for each operand, on the GPU.
  const Findings* findings() const { return findings_.get(); }

  // Waits for the outcome, and rejects a malformed operand.
  std::vector<InspectedCsr> Finish() const;

 private:
  const Device& device_;
  std::vector<NamedInput> inputs_;
  std::vector<Csr> matrices_;
  Array<Findings> findings_;
};

inline std::vector<InspectedCsr> Inspect(const Device& device, std::vector<NamedInput> inputs) {
  return Inspection(device, std::move(inputs)).Finish();
}

}  // namespace tf_csr_ops::cuda
