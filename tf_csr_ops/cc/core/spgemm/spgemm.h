// The product of two sparse matrices (SpGEMM), whose result is sparse too.
//
// A is [..., m, k] and B is [..., k, n], after any transposes, and their batch axes broadcast. They
// have one dtype, and their rows need not be sorted. The result is canonical. It stores an entry
// wherever a stored entry of A meets one of B, even if the terms cancel.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "tf_csr_ops/cc/core/base/csr.h"
#include "tf_csr_ops/cc/core/base/semiring.h"
#include "tf_csr_ops/cc/core/device/device.h"
#include "tf_csr_ops/cc/core/format/format.h"
#include "tf_csr_ops/cc/core/select/select.h"

namespace tf_csr_ops {

enum class Transform { kNone, kTranspose, kAdjoint };

// A vendor's library applies on its own device; on the other it means kAuto.
enum class Algorithm { kAuto, kEigen, kCusparse };

struct SpgemmOptions {
  Transform transform_a = Transform::kNone;
  Transform transform_b = Transform::kNone;
  Algorithm algorithm = Algorithm::kAuto;
  // Whether a GPU must give the same bits in each call. The CPU does, for any number of threads.
  bool deterministic = false;
  SemiringName semiring = SemiringName::kPlusTimes;
};

struct ResultEntries {
  int32_t* cols;
  void* values;
};

// For each way in which the device can form a row, the number of rows that went that way. The tests
// read it to be sure that their matrices reach them all.
using RowTally = std::map<std::string, int64_t>;

// Where the result goes. Its size is not known in advance, so the caller provides two callbacks.
struct SpgemmResult {
  // Room for the running offsets of the tall rows of SpgemmShape, and one more.
  int64_t* row_pointers;
  // One of these two is called, once, when `row_pointers` is final, on a GPU in the stream's order.
  // They may throw.
  std::function<ResultEntries(int64_t nnz)> allocate_entries;
  // For entries that were formed before their number was known, in arrays from the device's
  // allocator that have some room to spare.
  std::function<void(int64_t nnz, Array<int32_t> cols, std::shared_ptr<void> values)> adopt_entries;
  // The most that the caller can hold. A larger result may be refused before its size is known.
  int64_t max_entries = std::numeric_limits<int64_t>::max();
  RowTally* tally = nullptr;  // Added to, if it is given.
};

// Rejects operands whose shapes or dtypes do not multiply.
Shape SpgemmShape(const UncheckedCsr& a, const UncheckedCsr& b, const SpgemmOptions& options);

// Validates the operands itself, so that a GPU can start on the product before it knows the
// outcome. With canonical operands and no transposes, a GPU waits for the stream once to learn the
// result's size, and for a large product of short rows also for an estimate of it.
TF_CSR_ON_EACH_DEVICE(void Spgemm(const Device& device, const UncheckedCsr& a,
                                  const UncheckedCsr& b, const SpgemmOptions& options,
                                  const SpgemmResult& result));

// The selected entries of the product, which is never held whole. The operands must pass
// SpgemmShape. It ignores `options.algorithm`, and the semiring must be the ordinary one.
TF_CSR_ON_EACH_DEVICE(CanonicalCsr SelectedSpgemm(const Device& device, const ValidatedCsr& a,
                                                  const ValidatedCsr& b,
                                                  const SpgemmOptions& options,
                                                  const Selection& selection));

// The vendor's library that runs on a device.
inline Algorithm VendorOf(const cpu::Device&) { return Algorithm::kEigen; }
inline Algorithm VendorOf(const cuda::Device&) { return Algorithm::kCusparse; }

// `operand` is "a" or "b", for the message when both flags are set.
Transform TransformFromFlags(bool transpose, bool adjoint, std::string_view operand);

// `setting` tells where the name came from, for the message when it is unknown.
Algorithm AlgorithmFromName(std::string_view name, std::string_view setting);

}  // namespace tf_csr_ops
