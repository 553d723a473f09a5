// Compiles the templates of winners.h for one device.
#pragma once

#include "tf_csr_ops/cc/core/winners/largest_entries.h"
#include "tf_csr_ops/cc/core/winners/sparse_winners.h"
#include "tf_csr_ops/cc/core/winners/take.h"

#define TF_CSR_INSTANTIATE_WINNERS(Device)                          \
  template decltype(SparseWinners<Device>) SparseWinners<Device>;   \
  template decltype(LargestEntries<Device>) LargestEntries<Device>; \
  template decltype(Take<Device>) Take<Device>
