// Compiles the templates of format.h for one device.
#pragma once

#include "tf_csr_ops/cc/core/format/canonicalize.h"
#include "tf_csr_ops/cc/core/format/coo.h"
#include "tf_csr_ops/cc/core/format/dense.h"
#include "tf_csr_ops/cc/core/format/nonzeros.h"

#define TF_CSR_INSTANTIATE_FORMAT(Device)                         \
  template decltype(Canonicalize<Device>) Canonicalize<Device>;   \
  template decltype(NarrowColumns<Device>) NarrowColumns<Device>; \
  template decltype(FromCoo<Device>) FromCoo<Device>;             \
  template decltype(WriteIndices<Device>) WriteIndices<Device>;   \
  template decltype(Gather<Device>) Gather<Device>;               \
  template decltype(FromDense<Device>) FromDense<Device>;         \
  template decltype(Prune<Device>) Prune<Device>;                 \
  template decltype(Spread<Device>) Spread<Device>;               \
  template decltype(Reduce<Device>) Reduce<Device>
