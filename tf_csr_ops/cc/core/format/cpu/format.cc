#include "tf_csr_ops/cc/core/device/cpu/entries.h"
#include "tf_csr_ops/cc/core/format/cpu/sort.h"
#include "tf_csr_ops/cc/core/format/cpu/transpose.h"
#include "tf_csr_ops/cc/core/format/cpu/validate.h"
#include "tf_csr_ops/cc/core/masked/cpu/triangles.h"

using ThisDevice = tf_csr_ops::cpu::Device;

#include "tf_csr_ops/cc/core/format/instantiate.h"
