#include "tf_csr_ops/cc/core/api/op_list.h"
#include "tf_csr_ops/cc/core/device/cpu/device.h"

namespace tf_csr_ops::api {

template const std::vector<Op<cpu::Device>>& Ops();

}  // namespace tf_csr_ops::api
