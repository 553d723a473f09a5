// Compiles the templates of planned.h for one device.
#pragma once

#include "tf_csr_ops/cc/core/planned/make_plan.h"
#include "tf_csr_ops/cc/core/planned/sum_planned.h"

#define TF_CSR_INSTANTIATE_PLANNED(Device)              \
  template decltype(MakePlan<Device>) MakePlan<Device>; \
  template decltype(SumPlanned<Device>) SumPlanned<Device>
