// Compiles the templates of indexing.h for one device.
#pragma once

#include "tf_csr_ops/cc/core/indexing/filter.h"
#include "tf_csr_ops/cc/core/indexing/find.h"
#include "tf_csr_ops/cc/core/indexing/index.h"

#define TF_CSR_INSTANTIATE_INDEXING(Device)                     \
  template decltype(Index<Device>) Index<Device>;               \
  template decltype(Find<Device>) Find<Device>;                 \
  template decltype(TakeDiagonal<Device>) TakeDiagonal<Device>; \
  template decltype(Filter<Device>) Filter<Device>;             \
  template decltype(Band<Device>) Band<Device>
