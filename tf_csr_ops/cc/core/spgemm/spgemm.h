// The sparse-sparse product: what a caller passes to cpu::Spgemm or cuda::Spgemm.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "tf_csr_ops/cc/core/base/csr.h"

namespace tf_csr_ops {

enum class Transform { kNone, kTranspose, kAdjoint };

// A vendor's library applies on its own device; on the other it means kAuto.
enum class Algorithm { kAuto, kEigen, kCusparse };

struct SpgemmOptions {
  Transform transform_a = Transform::kNone;
  Transform transform_b = Transform::kNone;
  Algorithm algorithm = Algorithm::kAuto;
  // Sum in a fixed order on the GPU. The CPU always does.
  bool deterministic = false;
};

struct ResultEntries {
  int32_t* cols;
  void* values;
};

// For each way in which the device can form a row, the number of rows that went that way. The tests
// read it to be sure that their matrices reach them all.
using RowTally = std::map<std::string, int64_t>;

// The result is canonical, and holds an entry wherever a pair of stored entries meets.
struct SpgemmResult {
  // Room for the running offsets of the tall rows of SpgemmShape, and one more.
  int64_t* row_pointers;
  // One of these two is called, once, when `row_pointers` is final. They may throw.
  std::function<ResultEntries(int64_t nnz)> allocate_entries;
  // For entries that were formed before their number was known, in arrays from the device's
  // allocator that have some room to spare.
  std::function<void(int64_t nnz, Array<int32_t> cols, std::shared_ptr<void> values)> adopt_entries;
  // The most that the caller can hold. A larger result may be refused before its size is known.
  int64_t max_entries = std::numeric_limits<int64_t>::max();
  RowTally* tally = nullptr;  // Added to, if it is given.
};

// Rejects operands whose shapes or dtypes do not multiply.
Shape SpgemmShape(const CsrInput& a, const CsrInput& b, const SpgemmOptions& options);

// `operand` is "a" or "b", for the message when both flags are set.
Transform TransformFromFlags(bool transpose, bool adjoint, std::string_view operand);

// `setting` tells where the name came from, for the message when it is unknown.
Algorithm AlgorithmFromName(std::string_view name, std::string_view setting);

}  // namespace tf_csr_ops
