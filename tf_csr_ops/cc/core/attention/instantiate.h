// Compiles the templates of attention.h for one device.
#pragma once

#include "tf_csr_ops/cc/core/attention/dropout.h"
#include "tf_csr_ops/cc/core/attention/run_passes.h"
#include "tf_csr_ops/cc/core/attention/softmax.h"

#define TF_CSR_INSTANTIATE_ATTENTION(Device)                                \
  template decltype(Softmax<Device>) Softmax<Device>;                       \
  template decltype(Attention<Device>) Attention<Device>;                   \
  template decltype(AttentionGradients<Device>) AttentionGradients<Device>; \
  template decltype(DropoutFactors<Device>) DropoutFactors<Device>
