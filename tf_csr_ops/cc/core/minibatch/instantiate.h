// Compiles the templates of minibatch.h for one device.
#pragma once

#include "tf_csr_ops/cc/core/minibatch/compact.h"
#include "tf_csr_ops/cc/core/minibatch/neighbors.h"

#define TF_CSR_INSTANTIATE_MINIBATCH(Device)                        \
  template decltype(CompactColumns<Device>) CompactColumns<Device>; \
  template decltype(ColumnPerEntry<Device>) ColumnPerEntry<Device>; \
  template decltype(SampleNeighbors<Device>) SampleNeighbors<Device>
