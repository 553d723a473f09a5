// Validate in two steps, for an operation that has work to enqueue in between.
#pragma once

#include <utility>
#include <vector>

#include "tf_csr_ops/cc/core/device/cuda/device.h"
#include "tf_csr_ops/cc/core/format/format.h"
#include "tf_csr_ops/cc/core/format/validate.h"

namespace tf_csr_ops::cuda {

// Checks the operands of an operation in one launch, without waiting for the outcome.
class Validation {
 public:
  static constexpr int kMaxInputs = 3;

  Validation(const Device& device, std::vector<UncheckedCsr> inputs);

  // An operand as it will be if it proves valid and canonical. A kernel that is given it must first
  // read `findings`, and follow no index unless they are all zero.
  CanonicalCsr provisional(int operand) const {
    return CanonicalCsr::WithoutProof(matrices_[operand]);
  }
  // The findings of each operand, in the GPU's memory.
  const Findings* findings() const { return findings_.get(); }

  // Waits for the outcome, and rejects a malformed operand.
  std::vector<ValidatedCsr> Finish() const;
  // For a device with a Capture. It gives operands that are safe to use, as stand_in.cuh explains.
  std::vector<ValidatedCsr> FinishWithoutWaiting() const;

 private:
  const Device& device_;
  std::vector<UncheckedCsr> inputs_;
  std::vector<Csr> matrices_;
  Array<Findings> findings_;
};

// Whether the findings of two operands, if any are given, forbid a kernel to use them
// provisionally.
TF_CSR_HOST_DEVICE inline bool AreUnfit(const Findings* findings) {
  return findings && (findings[0].faults | findings[0].disorder | findings[1].faults |
                      findings[1].disorder) != 0;
}

}  // namespace tf_csr_ops::cuda
