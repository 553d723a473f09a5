// Compiles the templates of masked.h for one device.
#pragma once

#include "tf_csr_ops/cc/core/masked/masked_product.h"
#include "tf_csr_ops/cc/core/masked/mixed_product.h"

#define TF_CSR_INSTANTIATE_MASKED(Device)                               \
  template decltype(MaskedProduct<Device>) MaskedProduct<Device>;       \
  template decltype(ProductGradients<Device>) ProductGradients<Device>; \
  template decltype(MixedMaskedProduct<Device>) MixedMaskedProduct<Device>
