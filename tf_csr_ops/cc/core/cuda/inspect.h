#pragma once

#include <array>
#include <vector>

#include "tf_csr_ops/cc/core/cuda/device.h"
#include "tf_csr_ops/cc/core/inspect.h"

namespace tf_csr_ops::cuda {

// Checks the two operands of a product in one launch, without waiting for the outcome.
class Inspection {
 public:
  // The arguments must outlive this object.
  Inspection(const Device& device, const CsrInput& a, const CsrInput& b);

  // Not to be followed by any kernel until it has seen that `findings` are clean.
  const Csr& unchecked(int operand) const { return matrices_[operand]; }
  // One for each operand, on the GPU.
  const Findings* findings() const { return findings_.get(); }

  // Waits for the outcome, and rejects a malformed operand.
  std::array<InspectedCsr, 2> Finish() const;

 private:
  const Device& device_;
  std::array<const CsrInput*, 2> inputs_;
  std::vector<Csr> matrices_;
  Array<Findings> findings_;
};

}  // namespace tf_csr_ops::cuda
