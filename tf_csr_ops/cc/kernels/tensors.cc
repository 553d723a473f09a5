#include "tf_csr_ops/cc/kernels/tensors.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "tensorflow/core/framework/allocation_description.pb.h"
#include "tf_csr_ops/cc/kernels/context.h"

namespace tf_csr_ops {
namespace {

namespace tf = tensorflow;

// In the order of DType.
constexpr tf::DataType kTensorFlowDTypes[] = {tf::DT_HALF,   tf::DT_BFLOAT16,  tf::DT_FLOAT,
                                              tf::DT_DOUBLE, tf::DT_COMPLEX64, tf::DT_COMPLEX128};

class ArrayBuffer : public tf::TensorBuffer {
 public:
  ArrayBuffer(std::shared_ptr<const void> array, size_t bytes)
      : TensorBuffer(const_cast<void*>(array.get())), array_(std::move(array)), bytes_(bytes) {}

  size_t size() const override { return bytes_; }
  TensorBuffer* root_buffer() override { return this; }
  void FillAllocationDescription(tf::AllocationDescription* description) const override {
    description->set_requested_bytes(bytes_);
    description->set_ptr(reinterpret_cast<uintptr_t>(data()));
  }

 private:
  std::shared_ptr<const void> array_;
  size_t bytes_;
};

}  // namespace

DType CoreDType(tf::DataType dtype) {
  const auto* found = std::find(std::begin(kTensorFlowDTypes), std::end(kTensorFlowDTypes), dtype);
  if (found == std::end(kTensorFlowDTypes)) {
    Reject("values cannot have dtype ", tf::DataTypeString(dtype));
  }
  return kDTypes[found - kTensorFlowDTypes];
}

tf::DataType TensorFlowDType(DType dtype) { return kTensorFlowDTypes[static_cast<int>(dtype)]; }

tf::DataType TensorFlowDType(api::ElementType type) {
  switch (type) {
    case api::ElementType::kBool:
      return tf::DT_BOOL;
    case api::ElementType::kInt32:
      return tf::DT_INT32;
    case api::ElementType::kUInt32:
      return tf::DT_UINT32;
    case api::ElementType::kInt64:
      return tf::DT_INT64;
    case api::ElementType::kFloat64:
      return tf::DT_DOUBLE;
    case api::ElementType::kOpaque:
      return tf::DT_VARIANT;
    case api::ElementType::kValue:
    case api::ElementType::kIndex:
      break;
  }
  Fail(ErrorCode::kInternal, "this element type depends on the call");
}

tf::Tensor LentTensors::AsTensor(std::shared_ptr<const void> array, tf::DataType dtype,
                                 int64_t count) const {
  if (count == 0) return tf::Tensor(dtype, {0});
  const size_t bytes = count * tf::DataTypeSize(dtype);
  if (!IsBorrowed(array)) {
    return {dtype, {count}, tf::core::RefCountPtr<tf::TensorBuffer>(new ArrayBuffer(array, bytes))};
  }
  for (const tf::Tensor& lent : tensors_) {
    if (lent.data() != array.get() || lent.TotalBytes() != bytes) continue;
    tf::Tensor shared;
    ThrowIfError(shared.BitcastFrom(lent, dtype, {count}));
    return shared;
  }
  Fail(ErrorCode::kInternal, "a result points into memory that no tensor owns");
}

}  // namespace tf_csr_ops
