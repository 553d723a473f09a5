// Compiles the templates of structure.h for one device.
#pragma once

#include "tf_csr_ops/cc/core/structure/add.h"
#include "tf_csr_ops/cc/core/structure/exclude.h"
#include "tf_csr_ops/cc/core/structure/kron.h"
#include "tf_csr_ops/cc/core/structure/multiply.h"
#include "tf_csr_ops/cc/core/structure/relabel.h"
#include "tf_csr_ops/cc/core/structure/repeat.h"
#include "tf_csr_ops/cc/core/structure/sample.h"

#define TF_CSR_INSTANTIATE_STRUCTURE(Device)                            \
  template decltype(Add<Device>) Add<Device>;                           \
  template decltype(AddInStoredOrder<Device>) AddInStoredOrder<Device>; \
  template decltype(Multiply<Device>) Multiply<Device>;                 \
  template decltype(Kron<Device>) Kron<Device>;                         \
  template decltype(KronAdjoint<Device>) KronAdjoint<Device>;           \
  template decltype(RepeatMembers<Device>) RepeatMembers<Device>;       \
  template decltype(Sample<Device>) Sample<Device>;                     \
  template decltype(Exclude<Device>) Exclude<Device>;                   \
  template decltype(ColumnsInUse<Device>) ColumnsInUse<Device>;         \
  template decltype(Relabel<Device>) Relabel<Device>;                   \
  template decltype(RelabelTogether<Device>) RelabelTogether<Device>
