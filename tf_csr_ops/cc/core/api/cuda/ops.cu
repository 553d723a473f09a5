#include "tf_csr_ops/cc/core/api/op_list.h"
#include "tf_csr_ops/cc/core/device/cuda/device.h"

namespace tf_csr_ops::api {

template const std::vector<Op<cuda::Device>>& Ops();

}  // namespace tf_csr_ops::api
