// Compiles the templates of assembly.h for one device.
#pragma once

#include "tf_csr_ops/cc/core/assembly/diagonals.h"
#include "tf_csr_ops/cc/core/assembly/join.h"
#include "tf_csr_ops/cc/core/assembly/pad.h"

#define TF_CSR_INSTANTIATE_ASSEMBLY(Device)                       \
  template decltype(Join<Device>) Join<Device>;                   \
  template decltype(FromDiagonals<Device>) FromDiagonals<Device>; \
  template decltype(Pad<Device>) Pad<Device>
